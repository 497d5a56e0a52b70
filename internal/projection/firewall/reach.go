package firewall

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
)

// Packet is what the daemon looks at. Port is for TCP, UDP and SCTP.
type Packet struct {
	From netip.Addr
	// Protocol may be in any letter case.
	Protocol           string
	Port               int
	ICMPType, ICMPCode uint8
}

// Decision is what the daemon does with a packet on one interface.
type Decision struct {
	Interface string `json:"interface"`
	Allowed   bool   `json:"allowed"`
	// CIDR is the entry that was consulted, or "" if none holds the source address.
	CIDR string `json:"cidr,omitempty"`
	// Rule and Firewall are empty if no rule matched.
	Rule     *Rule  `json:"rule,omitempty"`
	Firewall string `json:"firewall,omitempty"`
}

// Reach returns the daemon's decision on each interface of a node state, in name order.
// Any other interface has no rules, and lets everything through.
func Reach(spec Spec, detail Detail, packet Packet) ([]Decision, error) {
	var decisions []Decision
	for _, iface := range slices.Sorted(maps.Keys(spec.Interfaces)) {
		decision, err := decide(spec.Interfaces[iface], packet)
		if err != nil {
			return nil, fmt.Errorf("the rules of %s cannot be read: %w", iface, err)
		}
		decision.Interface = iface
		if decision.Rule != nil {
			decision.Firewall = detail.Origins[iface][decision.CIDR][decision.Rule.Order]
		}
		decisions = append(decisions, decision)
	}
	return decisions, nil
}

func decide(entries []Entry, packet Packet) (Decision, error) {
	cidr, rules, err := longestPrefix(entries, packet.From.Unmap().WithZone(""))
	if err != nil {
		return Decision{}, err
	}
	for _, rule := range slices.SortedFunc(slices.Values(rules), byOrder) {
		match, err := rule.Match()
		if err != nil {
			return Decision{}, err
		}
		if match.covers(packet) {
			return Decision{Allowed: rule.Action != Deny, CIDR: cidr, Rule: rule}, nil
		}
	}
	return Decision{Allowed: true, CIDR: cidr}, nil
}

// longestPrefix follows the daemon's table, where a /0 of either family holds
// every address, and a later entry overwrites an earlier one in the same slot.
func longestPrefix(entries []Entry, from netip.Addr) (cidr string, rules []*Rule, err error) {
	longest := 0
	for _, entry := range entries {
		for _, spelled := range entry.SourceCIDRs {
			prefix, err := netip.ParsePrefix(spelled)
			if err != nil {
				return "", nil, err
			}
			if prefix.Bits() >= longest && (prefix.Bits() == 0 || prefix.Contains(from)) {
				longest, cidr, rules = prefix.Bits(), spelled, entry.Rules
			}
		}
	}
	return cidr, rules, nil
}

func (m Match) covers(packet Packet) bool {
	switch {
	case m.Protocol == "":
		return true
	case !strings.EqualFold(m.Protocol, packet.Protocol):
		return false
	case m.Protocol == ICMP || m.Protocol == ICMPv6:
		return m.ICMPType == packet.ICMPType && m.ICMPCode == packet.ICMPCode
	}
	return packet.Port == m.FirstPort || m.FirstPort < packet.Port && packet.Port < m.LastPort
}
