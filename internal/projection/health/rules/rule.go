package rules

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"k8s.io/utils/lru"
	kjson "sigs.k8s.io/json"

	"github.com/statusfold/statusfold/internal/event"
	"github.com/statusfold/statusfold/internal/fold/expr"
	"github.com/statusfold/statusfold/internal/fold/state"
)

// Resource is the kind in which users write their own rules.
var Resource = event.Resource{
	GroupKind: event.GroupKind{Group: "statusfold.io", Kind: "HealthRule"},
	Plural:    "healthrules", Versions: []string{"v1alpha1"},
}

// ReasonRuleError is the reason of an object on which its rule could not be evaluated.
const ReasonRuleError = "RuleError"

const (
	selfVariable = "self"
	maxCases     = 32
	cachedRules  = 256
)

var (
	states      = []state.State{state.Healthy, state.Progressing, state.Degraded, state.Suspended, state.Unknown}
	validReason = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,127}$`)
	language    = sync.OnceValues(func() (*cel.Env, error) { return expr.Env(cel.Variable(selfVariable, expr.Object)) })
	compiled    = lru.New(cachedRules)
)

// Rule is a compiled HealthRule. It never changes, and is safe for concurrent use.
type Rule struct {
	Target event.GroupKind
	name   string
	cases  []ruleCase
}

type ruleCase struct {
	when, message expr.Program
	state         state.State
	reason        string
}

type healthRule struct {
	Metadata struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Target struct {
			APIGroup string `json:"apiGroup"`
			Kind     string `json:"kind"`
		} `json:"target"`
		Cases []caseSpec `json:"cases"`
	} `json:"spec"`
}

type caseSpec struct {
	When    string      `json:"when"`
	State   state.State `json:"state"`
	Reason  string      `json:"reason"`
	Message string      `json:"message"`
}

// Compile reads a HealthRule. The same name and spec give the same Rule, without compiling it again.
func Compile(object json.RawMessage) (*Rule, error) {
	var source healthRule
	if err := kjson.UnmarshalCaseSensitivePreserveInts(object, &source); err != nil {
		return nil, err
	}
	key := fmt.Sprintf("%q", source)
	if rule, found := compiled.Get(key); found {
		return rule.(*Rule), nil
	}
	rule, err := source.compile()
	if err == nil {
		compiled.Add(key, rule)
	}
	return rule, err
}

func (h *healthRule) compile() (*Rule, error) {
	rule := &Rule{Target: event.GroupKind{Group: h.Spec.Target.APIGroup, Kind: h.Spec.Target.Kind}, name: h.Metadata.Name}
	if rule.Target.Kind == "" {
		return nil, errors.New("spec.target.kind is required")
	}
	if len(h.Spec.Cases) == 0 || len(h.Spec.Cases) > maxCases {
		return nil, fmt.Errorf("spec.cases must have 1 to %d cases", maxCases)
	}
	for i, spec := range h.Spec.Cases {
		c, err := spec.compile()
		if err != nil {
			return nil, fmt.Errorf("spec.cases[%d].%w", i, err)
		}
		rule.cases = append(rule.cases, c)
	}
	return rule, nil
}

func (s caseSpec) compile() (ruleCase, error) {
	c := ruleCase{state: s.State, reason: cmp.Or(s.Reason, oneWord(string(s.State)))}
	if !slices.Contains(states, s.State) {
		return c, fmt.Errorf("state is %q, and must be one of %s", s.State, states)
	}
	if !validReason.MatchString(c.reason) {
		return c, fmt.Errorf("reason is %q, and must be one word", s.Reason)
	}
	var err error
	if c.when, err = program(s.When, cel.BoolType); err != nil {
		return c, fmt.Errorf("when:%w", err)
	}
	if s.Message == "" {
		return c, nil
	}
	if c.message, err = program(s.Message, cel.StringType); err != nil {
		return c, fmt.Errorf("message:%w", err)
	}
	return c, nil
}

func program(source string, result *cel.Type) (expr.Program, error) {
	env, err := language()
	if err != nil {
		return nil, err
	}
	checked, problem := expr.Check(env, source, result)
	if problem != nil {
		return nil, problem
	}
	run, problem := expr.Plan(env, checked)
	if problem != nil {
		return nil, problem
	}
	return run, nil
}

// Judge gives the verdict of the first case that holds. A case that cannot be evaluated decides unknown.
func (r *Rule) Judge(object json.RawMessage) (v state.Verdict, decided bool) {
	fields, err := decode(object)
	if err != nil {
		return unreadable(err).Verdict, true
	}
	return r.judge(fields)
}

func (r *Rule) judge(object fields) (state.Verdict, bool) {
	variables := map[string]any{selfVariable: map[string]any(object)}
	for i, c := range r.cases {
		value, err := c.when(variables)
		holds, isBool := value.(types.Bool)
		if err == nil && !isBool {
			err = fmt.Errorf("it gives %s, and must give a bool", value.Type().TypeName())
		}
		if err != nil {
			return verdict(state.Unknown, ReasonRuleError, fmt.Sprintf("HealthRule %s: spec.cases[%d].when: %v", r.name, i, err)).Verdict, true
		}
		if holds {
			return verdict(c.state, c.reason, r.message(i, variables)).Verdict, true
		}
	}
	return state.Verdict{}, false
}

// message never takes the verdict away: a degraded object stays so when its message cannot be worked out.
func (r *Rule) message(i int, variables map[string]any) string {
	if r.cases[i].message == nil {
		return ""
	}
	value, err := r.cases[i].message(variables)
	text, isText := value.(types.String)
	if err == nil && !isText {
		err = fmt.Errorf("it gives %s, and must give a string", value.Type().TypeName())
	}
	if err != nil {
		return fmt.Sprintf("HealthRule %s: spec.cases[%d].message: %v", r.name, i, err)
	}
	return string(text)
}
