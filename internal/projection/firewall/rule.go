package firewall

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
)

// A rule's actions and protocols.
const (
	Allow = "Allow"
	Deny  = "Deny"

	TCP    = "TCP"
	UDP    = "UDP"
	SCTP   = "SCTP"
	ICMP   = "ICMP"
	ICMPv6 = "ICMPv6"
)

// maxOrder is the last place in the daemon's table.
const maxOrder = 99

// vitalPorts are those of etcd, the API server, the kubelet, the controller manager, the scheduler and DHCP.
var vitalPorts = map[string][]int{TCP: {2379, 2380, 6443, 10250, 10257, 10259}, UDP: {68}}

// Rule is one rule of a firewall. It is made by decoding JSON, and encodes as
// that same JSON: a field that is unknown here may still narrow the rule.
type Rule struct {
	Order  int    `json:"order"`
	Action string `json:"action"`
	Config struct {
		// Protocol is "" in a rule that matches every packet.
		Protocol string        `json:"protocol"`
		TCP      *portSettings `json:"tcp"`
		UDP      *portSettings `json:"udp"`
		SCTP     *portSettings `json:"sctp"`
		ICMP     *icmpSettings `json:"icmp"`
		ICMPv6   *icmpSettings `json:"icmpv6"`
	} `json:"protocolConfig"`
	whole json.RawMessage
}

type portSettings struct {
	Ports *intstr.IntOrString `json:"ports"`
}

type icmpSettings struct {
	Type uint8 `json:"icmpType"`
	Code uint8 `json:"icmpCode"`
}

// UnmarshalJSON decodes a rule, and keeps its JSON.
func (r *Rule) UnmarshalJSON(data []byte) error {
	type fields Rule
	r.whole = bytes.Clone(data)
	return json.Unmarshal(data, (*fields)(r))
}

// MarshalJSON returns the JSON that the rule was decoded from.
func (r Rule) MarshalJSON() ([]byte, error) { return r.whole, nil }

// Match is the traffic that a rule applies to.
type Match struct {
	// Protocol is "" for all traffic.
	Protocol string
	// FirstPort and LastPort are as written, and equal for a single port. The daemon leaves out the end of a range.
	FirstPort, LastPort int
	ICMPType, ICMPCode  uint8
}

// Match reads the rule's protocol and its settings.
func (r *Rule) Match() (Match, error) {
	switch c := &r.Config; c.Protocol {
	case "":
		return Match{}, nil
	case TCP:
		return c.TCP.match(TCP)
	case UDP:
		return c.UDP.match(UDP)
	case SCTP:
		return c.SCTP.match(SCTP)
	case ICMP:
		return c.ICMP.match(ICMP)
	case ICMPv6:
		return c.ICMPv6.match(ICMPv6)
	}
	return Match{}, fmt.Errorf("protocol %q is none of TCP, UDP, SCTP, ICMP and ICMPv6", r.Config.Protocol)
}

func (s *portSettings) match(protocol string) (Match, error) {
	if s == nil || s.Ports == nil {
		return Match{}, fmt.Errorf("protocol %s needs %s.ports", protocol, strings.ToLower(protocol))
	}
	ports := s.Ports.String()
	from, to, isRange := strings.Cut(ports, "-")
	if !isRange {
		to = from
	}
	m := Match{Protocol: protocol, FirstPort: port(from), LastPort: port(to)}
	switch {
	case m.FirstPort == 0 || m.LastPort == 0:
		return Match{}, fmt.Errorf("ports %q must be a port from 1 to 65535, or a range a-b of them", ports)
	case isRange && m.FirstPort >= m.LastPort:
		return Match{}, fmt.Errorf("port range %s must start below its end", ports)
	}
	return m, nil
}

// port returns 0 for anything but a port.
func port(text string) int {
	number, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return int(number)
}

func (s *icmpSettings) match(protocol string) (Match, error) {
	if s == nil {
		return Match{}, fmt.Errorf("protocol %s needs its %s settings", protocol, strings.ToLower(protocol))
	}
	return Match{Protocol: protocol, ICMPType: s.Type, ICMPCode: s.Code}, nil
}

func (m Match) String() string {
	switch {
	case m.Protocol == "":
		return "all traffic"
	case m.FirstPort == 0:
		return fmt.Sprintf("%s type %d code %d", m.Protocol, m.ICMPType, m.ICMPCode)
	case m.FirstPort == m.LastPort:
		return fmt.Sprintf("%s %d", m.Protocol, m.FirstPort)
	}
	return fmt.Sprintf("%s %d-%d", m.Protocol, m.FirstPort, m.LastPort)
}

func (r *Rule) check() error {
	if r.Order < 1 || r.Order > maxOrder {
		return fmt.Errorf("order %d is outside the daemon's table, which runs from 1 to %d", r.Order, maxOrder)
	}
	if r.Action != Allow && r.Action != Deny && r.Action != "" {
		return fmt.Errorf("action %q is neither Allow nor Deny", r.Action)
	}
	m, err := r.Match()
	if err != nil || r.Action != Deny {
		return err
	}
	for _, vital := range vitalPorts[m.Protocol] {
		if m.FirstPort <= vital && vital <= m.LastPort {
			return fmt.Errorf("denying %s port %d would cut the node off", m.Protocol, vital)
		}
	}
	return nil
}

// actsLike reports whether the daemon would treat two valid rules alike.
func (r *Rule) actsLike(other *Rule) bool {
	ours, _ := r.Match()
	theirs, _ := other.Match()
	return r.Order == other.Order && r.Action == other.Action && ours == theirs
}
