package docs_test

import (
	"cmp"
	"flag"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/statusfold/statusfold/internal/platform/store"
	"github.com/statusfold/statusfold/internal/ui/cli"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
	"github.com/statusfold/statusfold/test/testenv/repo"
)

var update = flag.Bool("update", false, "write the tables of docs/reference.md")

// table is a header and its rows.
type table [][]string

func (rows table) String() string {
	var out strings.Builder
	escape := strings.NewReplacer("|", `\|`, "\n", " ")
	for _, row := range slices.Insert(rows, 1, slices.Repeat([]string{"---"}, len(rows[0]))) {
		for _, cell := range row {
			out.WriteString("|" + escape.Replace(cell))
		}
		out.WriteString("|\n")
	}
	return out.String()
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func TestTheReferenceIsCurrent(t *testing.T) {
	t.Parallel()
	const path = "docs/reference.md"
	database := testenv.Postgres(t)
	have := readFile(t, path)
	want := have
	for name, rows := range map[string]table{
		"commands": commands(cli.Commands(), table{{"command", "does"}}), "flags": flags(), "views": views(t, database),
		"metrics": metrics(t, database), "values": values(t),
	} {
		marker := "<!-- generated: " + name + " -->\n"
		if !strings.Contains(want, marker) {
			t.Fatalf("%s has no %s", path, marker)
		}
		want = regexp.MustCompile(marker+`(\|.*\n)*`).ReplaceAllLiteralString(want, marker+rows.String())
	}
	if *update {
		ensure.OK(t, os.WriteFile(repo.Root(t, path), []byte(want), 0o644))
	} else if diff := gocmp.Diff(have, want); diff != "" {
		t.Errorf("%s is out of date: run \"make reference\"\n%s", path, diff)
	}
}

func commands(parent *cobra.Command, rows table) table {
	for _, cmd := range parent.Commands() {
		switch {
		case cmd.Hidden:
		case cmd.HasSubCommands():
			rows = commands(cmd, rows)
		default:
			use := strings.TrimSuffix(strings.TrimPrefix(cmd.UseLine(), "statusfold "), " [flags]")
			rows = append(rows, []string{code(use), cmd.Short})
		}
	}
	return rows
}

func flags() table {
	rows := table{{"flag", "on", "default", "meaning"}}
	add := func(name string, cmd *cobra.Command) {
		cmd.Flags().SortFlags = false
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			row := []string{code("--" + f.Name), name, code(strings.Trim(f.DefValue, "[]")), f.Usage}
			if i := slices.IndexFunc(rows, func(r []string) bool { return r[0] == row[0] && r[2] == row[2] }); i >= 0 {
				rows[i][1] += ", " + name
			} else if !f.Hidden {
				rows = append(rows, row)
			}
		})
	}
	for _, name := range serviceNames {
		cmd, _ := newService(name)
		add(name, cmd)
	}
	serve, _, _ := cli.Commands().Find([]string{"serve"})
	add("serve", serve)
	return rows
}

func views(t *testing.T, url string) table {
	db, err := store.Open(url)
	ensure.OK(t, err)
	defer db.Close()
	ensure.OK(t, db.Migrate(t.Context()))
	found, _ := db.Pool.Query(t.Context(), `
		SELECT ARRAY['`+"`' || relname || '`"+`', coalesce(regexp_replace(obj_description(c.oid, 'pg_class'), '^One row per |\. .*|\.$', '', 'g'), ''),
			(SELECT replace(string_agg(attname, ', ' ORDER BY attnum), 'cluster, api_group, kind, namespace, name', 'OBJECT')
			FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0)]
		FROM pg_class c WHERE relnamespace = 'audit'::regnamespace AND relkind = 'v' ORDER BY relname COLLATE "C"`)
	rows, err := pgx.CollectRows(found, pgx.RowTo[[]string])
	ensure.OK(t, err)
	return append(table{{"view", "one row per", "columns"}}, rows...)
}

// describing notes what is registered, since a metric with labels is gathered only once it has a value.
type describing struct {
	*prometheus.Registry
	descriptions chan *prometheus.Desc
}

func (d describing) Register(c prometheus.Collector) error {
	c.Describe(d.descriptions)
	return d.Registry.Register(c)
}

func (d describing) MustRegister(collectors ...prometheus.Collector) {
	for _, c := range collectors {
		if err := d.Register(c); err != nil {
			panic(err)
		}
	}
}

var (
	description = regexp.MustCompile(`fqName: "(\w+)", help: "(.*?)", .*constLabels: \{(.*?)\}, variableLabels: \{(.*?)\}`)
	labelName   = regexp.MustCompile(`(\w+)(?:="[^"]*")?`)
)

func metrics(t *testing.T, database string) table {
	rows := table{{"metric", "from", "type", "labels", "meaning"}}
	settings := map[string]string{"postgres-url": database, "nats-url": testenv.NATS(t), "kubeconfig": testenv.SharedKube(t).Kubeconfig()}
	for _, name := range serviceNames {
		cmd, config := newService(name)
		for flag, value := range settings {
			if cmd.Flags().Lookup(flag) != nil {
				ensure.OK(t, cmd.Flags().Set(flag, value))
			}
		}
		registry := describing{prometheus.NewRegistry(), make(chan *prometheus.Desc, 1000)}
		_, err := config.Build(slog.New(slog.DiscardHandler), registry)
		ensure.OK(t, err)
		close(registry.descriptions)
		types := map[string]string{}
		families, _ := registry.Gather() // those that need a running service are left out
		for _, family := range families {
			types[family.GetName()] = strings.ToLower(family.GetType().String())
		}
		for d := range registry.descriptions {
			parts := description.FindStringSubmatch(d.String())
			var labels []string
			for _, label := range labelName.FindAllStringSubmatch(parts[3]+","+parts[4], -1) {
				labels = append(labels, label[1])
			}
			slices.Sort(labels)
			byName := "gauge"
			if strings.HasSuffix(parts[1], "_total") {
				byName = "counter"
			}
			rows = append(rows, []string{code(parts[1]), name, cmp.Or(types[parts[1]], byName), strings.Join(labels, ", "), parts[2]})
		}
	}
	return rows
}

// values has a row for each of the chart's values that has a comment.
func values(t *testing.T) table {
	var document yaml.Node
	ensure.OK(t, yaml.Unmarshal([]byte(readFile(t, "deploy/chart/values.yaml")), &document))
	rows := table{{"value", "default", "meaning"}}
	var walk func(prefix string, mapping *yaml.Node)
	walk = func(prefix string, mapping *yaml.Node) {
		for pair := range slices.Chunk(mapping.Content, 2) {
			key, value := pair[0], pair[1]
			paragraphs := strings.Split(key.HeadComment, "\n\n")
			comment := strings.ReplaceAll(cmp.Or(paragraphs[len(paragraphs)-1], value.LineComment), "# ", "")
			if comment != "" {
				rows = append(rows, []string{code(prefix + key.Value), code(shortValue(value)), comment})
			}
			if value.Kind == yaml.MappingNode {
				walk(prefix+key.Value+".", value)
			}
		}
	}
	walk("", document.Content[0])
	return rows
}

func shortValue(value *yaml.Node) string {
	var list []string
	if value.Decode(&list) == nil {
		return strings.Join(list, ",")
	}
	return value.Value
}
