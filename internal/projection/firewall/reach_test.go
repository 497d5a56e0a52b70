package firewall_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/statusfold/statusfold/internal/fold"
	"github.com/statusfold/statusfold/internal/projection/firewall"
)

func TestReach(t *testing.T) {
	s := read(t, cluster(t,
		wall{name: "a", ingress: strings.Join([]string{
			entry("10.0.0.0/8", "{order: 9, action: Deny}", tcp(1, "Allow", "22"), tcp(2, "Allow", "80-90"),
				rule(3, "Allow", "{protocol: ICMP, icmp: {icmpType: 8}}")),
			entry("10.1.0.1/16, '2001:db8::/32'", tcp(1, "Deny", "22")),
		}, ",")},
		wall{name: "b", interfaces: "eth1, eth2", ingress: entry("0.0.0.0/0", tcp(1, "Deny", "22"))},
		wall{name: "c", interfaces: "eth2", ingress: entry("'::/0'", tcp(1, "Deny", "23"))},
	), fold.RoleObject, stateKey("n1"))

	for _, c := range []struct {
		name, iface, from string
		packet            firewall.Packet
		want              string
	}{
		{"the first match decides", "eth0", "10.0.0.1", firewall.Packet{Protocol: "tcp", Port: 22}, "true 10.0.0.0/8 a: 1 TCP 22"},
		{"another protocol", "eth0", "10.0.0.1", firewall.Packet{Protocol: "UDP", Port: 22}, "false 10.0.0.0/8 a: 9 all traffic"},
		{"a range has its start", "eth0", "10.0.0.1", firewall.Packet{Protocol: "TCP", Port: 80}, "true 10.0.0.0/8 a: 2 TCP 80-90"},
		{"and its inside", "eth0", "10.0.0.1", firewall.Packet{Protocol: "TCP", Port: 89}, "true 10.0.0.0/8 a: 2 TCP 80-90"},
		{"but not its end", "eth0", "10.0.0.1", firewall.Packet{Protocol: "TCP", Port: 90}, "false 10.0.0.0/8 a: 9 all traffic"},
		{"ICMP by type", "eth0", "10.0.0.1", firewall.Packet{Protocol: "ICMP", ICMPType: 8}, "true 10.0.0.0/8 a: 3 ICMP type 8 code 0"},
		{"and by code", "eth0", "10.0.0.1", firewall.Packet{Protocol: "ICMP", ICMPType: 8, ICMPCode: 1}, "false 10.0.0.0/8 a: 9 all traffic"},
		{"the longest prefix", "eth0", "10.1.2.3", firewall.Packet{Protocol: "TCP", Port: 22}, "false 10.1.0.1/16 a: 1 TCP 22"},
		{"hides the shorter", "eth0", "10.1.2.3", firewall.Packet{Protocol: "TCP", Port: 25}, "true 10.1.0.1/16"},
		{"no prefix", "eth0", "192.0.2.1", firewall.Packet{Protocol: "TCP", Port: 22}, "true "},
		{"a mapped address", "eth0", "::ffff:10.1.2.3", firewall.Packet{Protocol: "TCP", Port: 22}, "false 10.1.0.1/16 a: 1 TCP 22"},
		{"IPv6", "eth0", "2001:db8::1%eth0", firewall.Packet{Protocol: "TCP", Port: 22}, "false 2001:db8::/32 a: 1 TCP 22"},
		{"a lone /0 serves both families", "eth1", "2001:db8::1", firewall.Packet{Protocol: "TCP", Port: 22}, "false 0.0.0.0/0 b: 1 TCP 22"},
		{"the later /0 serves both", "eth2", "10.0.0.1", firewall.Packet{Protocol: "TCP", Port: 23}, "false ::/0 c: 1 TCP 23"},
		{"and the earlier is lost", "eth2", "10.0.0.1", firewall.Packet{Protocol: "TCP", Port: 22}, "true ::/0"},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.packet.From = netip.MustParseAddr(c.from)
			decisions, err := firewall.Reach(s.Spec, s.Detail, c.packet)
			equal(t, nil, err)
			got := map[string]string{}
			for _, d := range decisions {
				got[d.Interface] = fmt.Sprint(d.Allowed, " ", d.CIDR)
				if d.Rule != nil {
					match, _ := d.Rule.Match()
					got[d.Interface] += fmt.Sprintf(" %s: %d %s", d.Firewall, d.Rule.Order, match)
				}
			}
			equal(t, c.want, got[c.iface])
		})
	}
}

func TestReachRefusesRulesThatItCannotRead(t *testing.T) {
	spec := firewall.Spec{Interfaces: map[string][]firewall.Entry{"eth0": {{SourceCIDRs: []string{"nowhere"}}}}}
	if _, err := firewall.Reach(spec, firewall.Detail{}, firewall.Packet{}); err == nil || !strings.Contains(err.Error(), "eth0") {
		t.Errorf("the error is %v, want one that names the interface", err)
	}
}
