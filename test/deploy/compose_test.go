package deploy_test

import (
	"encoding/json"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

type composeService struct {
	Image, Restart string
	Command        []string
	Environment    map[string]*string
	Healthcheck    struct{ Test []string }
	DependsOn      map[string]struct{ Condition string } `json:"depends_on"`
	Volumes        []struct{ Type, Source, Target string }
	Ports          []struct {
		HostIP    string `json:"host_ip"`
		Published string
		Target    int
	}
}

func composeConfig(t *testing.T, env []string, flags ...string) map[string]composeService {
	var config struct{ Services map[string]composeService }
	args := slices.Concat([]string{"docker-compose", "--env-file", os.DevNull, "-f", "docker-compose.yaml"}, flags, []string{"config", "--format=json"})
	ensure.OK(t, json.Unmarshal(run(t, env, args...), &config))
	return config.Services
}

func TestComposePinsImagesAndPublishesOnLoopback(t *testing.T) {
	t.Parallel()
	for name, service := range composeConfig(t, nil, "--profile=monitoring") {
		if _, tag, _ := strings.Cut(service.Image, ":"); service.Image != "" && !strings.Contains(tag, ".") {
			t.Errorf("%s: %s is not pinned", name, service.Image)
		}
		for _, port := range service.Ports {
			ensure.Same(t, name+"'s published address", "127.0.0.1", port.HostIP)
		}
		for _, volume := range service.Volumes {
			if _, err := os.Stat(volume.Source); volume.Type == "bind" && err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

// project is "docker compose up" on a network of local processes.
type project struct {
	*network
	services map[string]composeService
	// sources has the local folder of each volume, and of each folder of the repository that is written to.
	sources  map[string]string
	started  map[string]bool
	database string
}

func up(t *testing.T, services map[string]composeService) *project {
	p := &project{network: newNetwork(t), services: services, sources: map[string]string{}, started: map[string]bool{}}
	p.hosts = slices.Sorted(maps.Keys(services))
	for _, name := range p.hosts {
		p.bringUp(name)
	}
	for _, name := range p.hosts {
		p.awaitHealth(name)
	}
	return p
}

func (p *project) container(name string, command []string) container {
	c := container{host: name, command: command, env: map[string]string{}, mounts: map[string]string{}}
	for variable, value := range p.services[name].Environment {
		if value != nil {
			c.env[variable] = *value
		}
	}
	for _, volume := range p.services[name].Volumes {
		if info, err := os.Stat(volume.Source); volume.Type == "bind" && err == nil && !info.IsDir() {
			p.sources[volume.Source] = volume.Source
		} else if p.sources[volume.Source] == "" {
			p.sources[volume.Source] = p.t.TempDir()
		}
		c.mounts[volume.Target] = p.sources[volume.Source]
	}
	return c
}

func (p *project) bringUp(name string) {
	if p.started[name] {
		return
	}
	p.started[name] = true
	service := p.services[name]
	for dependency, need := range service.DependsOn {
		if p.bringUp(dependency); need.Condition == "service_healthy" {
			p.awaitHealth(dependency)
		}
	}
	// It exits if the API server is slow to start. Compose would restart it, and nothing here does.
	if name == "kube-controller-manager" {
		p.awaitAPIServer()
	}
	switch c := p.container(name, service.Command); {
	case strings.HasPrefix(service.Image, "postgres:"):
		p.database = p.startPostgres(c)
	case service.Restart == "":
		// The one address that a job takes from outside is that of the user's kubeconfig.
		for _, port := range p.services["kube-apiserver"].Ports {
			p.ports[name+":"+port.Published] = p.port("kube-apiserver", strconv.Itoa(port.Target))
		}
		ensure.OK(p.t, p.run(c))
	default:
		p.start(c)
	}
}

func (p *project) awaitAPIServer() {
	client := ensure.Value(discovery.NewDiscoveryClientForConfig(&rest.Config{
		Host: "https://127.0.0.1:" + p.port("kube-apiserver", "6443"), TLSClientConfig: rest.TLSClientConfig{Insecure: true}}))(p.t)
	testenv.EventuallyWithin(p.t, 3*time.Minute, "the API server", func() error {
		return client.RESTClient().Get().AbsPath("/healthz").Do(p.t.Context()).Error()
	})
}

func (p *project) awaitHealth(name string) {
	test := p.services[name].Healthcheck.Test
	switch {
	case len(test) == 0:
	case test[1] == "wget":
		address := ensure.Value(url.Parse(test[len(test)-1]))(p.t)
		p.await(name, address.Port(), address.Path)
	default:
		testenv.Eventually(p.t, name+" is healthy", func() error { return p.run(p.container(name, test[1:])) })
	}
}

func TestComposeUp(t *testing.T) {
	t.Parallel()
	p := up(t, composeConfig(t, nil))
	awaitSync(t, p.database, "local", "synced")
	if !strings.Contains(p.log("watcher"), testVersion) {
		t.Error("the image's version does not reach the binaries")
	}
	awaitRows(t, p.database, "SELECT state FROM audit.health WHERE (kind, namespace, name) = ('Ingress', 'store', 'store') AND valid_to IS NULL", "healthy")
	ensure.Value(p.get("serve", "8080", "/"))(t)
	if err := p.run(p.container("writer", []string{"statusfold", "compose", "probe", "http://127.0.0.1:8080/absent"})); err == nil {
		t.Error("a health check passed on a 404")
	}

	// A second "up" runs the jobs again, and must keep the user's kubeconfig and edits.
	kubeconfig := p.container("credentials", nil).mounts["/user"] + "/config"
	kube := &testenv.Cluster{Client: ensure.Value(local.NewClient(ensure.Value(clientcmd.BuildConfigFromFlags("", kubeconfig))(t)))(t)}
	before := ensure.Value(os.ReadFile(kubeconfig))(t)
	kube.Patch(t, "node", "build-1", "metadata: {labels: {role: worker}}")
	for name, service := range p.services {
		if service.Restart == "" {
			ensure.OK(t, p.run(p.container(name, service.Command)))
		}
	}
	ensure.Same(t, "the kubeconfig", string(before), string(ensure.Value(os.ReadFile(kubeconfig))(t)))
	ensure.Same(t, "the edit", "worker", kube.Get(t, "node", "build-1").GetLabels()["role"])
	testenv.EventuallyEqual(t, "build-1 has a node state", true, func() bool {
		return kube.Get(t, "ingressnodefirewallnodestate", "ingress-node-firewall-system/build-1") != nil
	})

	t.Run("metrics", func(t *testing.T) {
		var prometheus struct {
			Jobs []struct {
				Static []struct{ Targets []string } `json:"static_configs"`
			} `json:"scrape_configs"`
		}
		ensure.OK(t, yaml.Unmarshal([]byte(readFile(t, "deploy/compose/prometheus.yaml")), &prometheus))
		scrapes := map[string]string{}
		for _, job := range prometheus.Jobs {
			host, port, _ := strings.Cut(job.Static[0].Targets[0], ":")
			scrapes[host] = ensure.Value(p.get(host, port, "/metrics"))(t)
		}
		served := parseMetrics(t, scrapes)
		expectQueriesServed(t, served)
		expectMetricsDocumented(t, served)
	})

	t.Run("on the user's own cluster", func(t *testing.T) {
		services := composeConfig(t, []string{"CLUSTER_KUBECONFIG=" + kubeconfig}, "-f", "docker-compose.cluster.yaml")
		ensure.Same(t, "services", []string{"aggregator", "digest-key", "grant-reader", "grant-writer", "nats", "postgres", "serve", "watcher", "writer"},
			slices.Sorted(maps.Keys(services)))
		own := up(t, services)
		awaitSync(t, own.database, "local", "synced")
		awaitRows(t, own.database, "SELECT written_projections::text FROM audit.clusters", "{}")
	})
}

func TestComposeExamplesKeepOffOtherClusters(t *testing.T) {
	t.Parallel()
	dir := writeFiles(t, map[string]string{"config": `{"current-context": "production", "contexts": [{"name": "production", "context": {"cluster": "production"}}]}`})
	expectError(t, "not a trial cluster's", "compose", "examples", "--kubeconfig", dir+"/config")
}
