package ui

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/statusfold/statusfold/internal/projection/firewall"
	"github.com/statusfold/statusfold/internal/projection/firewall/query"
	"github.com/statusfold/statusfold/internal/query/audit"
	"github.com/statusfold/statusfold/internal/ui/module"
	"github.com/statusfold/statusfold/internal/ui/render"
)

var protocols = []string{firewall.TCP, firewall.UDP, firewall.SCTP, firewall.ICMP, firewall.ICMPv6}

type reachCommand struct {
	module.Reading
	cmd    *cobra.Command
	from   string
	packet firewall.Packet
	at     time.Time
	check  bool
}

// passage is what happens to the packet on one interface, or on "*" for a node with no rules.
type passage struct {
	Cluster string `json:"cluster"`
	Node    string `json:"node"`
	firewall.Decision
	Why string `json:"why"`
}

func newReach(newReading module.NewReading) *cobra.Command {
	var r reachCommand
	cmd := &cobra.Command{
		Use:   "reach NODE --from IP --port N",
		Short: "Show whether a node's firewall let a packet through, and by which rule",
		Example: `  statusfold reach worker-1 --from 203.0.113.7 --port 22
  statusfold reach worker-1 --from 10.1.2.3 --port 53 --protocol udp --at 2d
  statusfold reach worker-1 --from 10.1.2.3 --protocol icmp --icmp-type 8`,
	}
	r.cmd, r.Reading = cmd, newReading(cmd, r.run)
	cmd.PreRunE = r.readPacket
	cmd.ValidArgsFunction = r.completeNodes
	flags := cmd.Flags()
	flags.StringVar(&r.from, "from", "", "the packet's source address")
	flags.IntVar(&r.packet.Port, "port", 0, "its destination port, for TCP, UDP and SCTP")
	flags.StringVar(&r.packet.Protocol, "protocol", firewall.TCP, strings.Join(protocols, ", "))
	flags.Uint8Var(&r.packet.ICMPType, "icmp-type", 0, "its ICMP type (default: an echo request)")
	flags.Uint8Var(&r.packet.ICMPCode, "icmp-code", 0, "its ICMP code")
	flags.BoolVar(&r.check, "check", false, "exit 1 if an interface denies it")
	r.TimeFlag(&r.at, "at", "answer for this time")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("protocol", cobra.FixedCompletions(protocols, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (r *reachCommand) readPacket(cmd *cobra.Command, args []string) (err error) {
	if len(args) != 1 || r.from == "" {
		return fmt.Errorf("name a node and a source address, as in: %s worker-1 --from 203.0.113.7 --port 22", cmd.CommandPath())
	}
	if r.packet.From, err = netip.ParseAddr(strings.TrimSpace(r.from)); err != nil {
		return fmt.Errorf("--from %q is not one IP address, such as 203.0.113.7 or 2001:db8::7", r.from)
	}
	known := slices.IndexFunc(protocols, func(name string) bool { return strings.EqualFold(name, r.packet.Protocol) })
	if known < 0 {
		return fmt.Errorf("unknown protocol %q: choose from %s", r.packet.Protocol, strings.Join(protocols, ", "))
	}
	echoRequest, portless := map[string]uint8{firewall.ICMP: 8, firewall.ICMPv6: 128}[protocols[known]]
	switch flags := cmd.Flags(); {
	case portless && flags.Changed("port"):
		return fmt.Errorf("%s has no ports: use --icmp-type and --icmp-code", protocols[known])
	case portless && !flags.Changed("icmp-type"):
		r.packet.ICMPType = echoRequest
	case !portless && (flags.Changed("icmp-type") || flags.Changed("icmp-code")):
		return errors.New("--icmp-type and --icmp-code need --protocol ICMP or ICMPv6")
	case !portless && (r.packet.Port < 1 || r.packet.Port > 65535):
		return errors.New("set --port to a port from 1 to 65535")
	}
	return nil
}

func (r *reachCommand) history() query.Reader { return query.Reader{Reader: r.Audit()} }

func (r *reachCommand) run(args []string) error {
	node := args[0]
	if kind, name, found := strings.Cut(node, "/"); found && slices.Contains([]string{"node", "nodes", "no"}, strings.ToLower(kind)) {
		node = name
	}
	clusters, err := r.history().FindNode(r.cmd.Context(), r.Cluster(), node)
	if err != nil {
		return err
	}
	var passages []passage
	for _, cluster := range clusters {
		found, err := r.passagesOn(cluster, node)
		if err != nil {
			return err
		}
		passages = append(passages, found...)
	}
	if len(passages) == 0 {
		return fmt.Errorf("nothing is known of the firewall of %s at %s: the node did not exist, or the firewall projection was off or waiting",
			node, audit.FormatTime(cmp.Or(r.at, time.Now())))
	}
	table := render.NewTable("cluster", "interface", "verdict", "network", "order", "firewall", "why")
	var denying []string
	for _, p := range passages {
		verdict, colour, order := "allowed", render.Green, ""
		if !p.Allowed {
			verdict, colour, denying = "denied", render.Red, append(denying, p.Interface)
		}
		if p.Rule != nil {
			order = strconv.Itoa(p.Rule.Order)
		}
		table.AddColoured(colour, p.Cluster, p.Interface, verdict, p.CIDR, order, p.Firewall, p.Why)
	}
	if err := r.Write(table, passages, ""); err != nil || !r.check || len(denying) == 0 {
		return err
	}
	return r.Finding("denied on %s", render.Text(strings.Join(denying, ", ")))
}

func (r *reachCommand) passagesOn(cluster, node string) ([]passage, error) {
	state, err := r.history().NodeFirewall(r.cmd.Context(), cluster, node, r.at)
	if err != nil {
		return nil, err
	}
	if r.WarnOf(state.Caveats); !state.Known {
		return nil, nil
	}
	decisions, err := state.Reach(r.packet)
	if len(decisions) == 0 {
		return []passage{{cluster, node, firewall.Decision{Interface: "*", Allowed: true}, "the node has no rules"}}, err
	}
	for _, warning := range state.State.Notes.Warnings {
		r.Warn(warning)
	}
	var passages []passage
	for _, decision := range decisions {
		why := "no network holds the address"
		if decision.Rule != nil {
			match, _ := decision.Rule.Match() // Reach has read it
			why = cmp.Or(decision.Rule.Action, firewall.Allow) + " " + match.String()
		} else if decision.CIDR != "" {
			why = "no rule of the longest prefix matches"
		}
		passages = append(passages, passage{cluster, node, decision, why})
	}
	return passages, nil
}

func (r *reachCommand) completeNodes(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return r.Complete(typed, func() ([]string, error) {
		if len(args) > 0 {
			return nil, nil
		}
		return r.history().Nodes(r.cmd.Context(), r.Cluster())
	})
}
