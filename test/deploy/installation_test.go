package deploy_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusfold/statusfold/internal/local"
	"github.com/statusfold/statusfold/test/testenv"
	"github.com/statusfold/statusfold/test/testenv/ensure"
)

// installation is a release that the API server has accepted. No kubelet runs its pods: start does.
type installation struct {
	release
	t         *testing.T
	kube      *testenv.Cluster
	namespace string
	pods      map[string]corev1.PodTemplateSpec
	secrets   map[string]map[string]string
}

func newInstallation(t *testing.T, kube *testenv.Cluster) *installation {
	t.Helper()
	i := &installation{t: t, kube: kube, namespace: kube.Namespace(t), pods: map[string]corev1.PodTemplateSpec{}, secrets: map[string]map[string]string{}}
	kube.Patch(t, "namespace", i.namespace, "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
	kube.Apply(t, "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: default, namespace: "+i.namespace+"}")
	return i
}

// install applies the rendered chart, which is quicker than helmUpgrade.
func install(t *testing.T, kube *testenv.Cluster, values string) *installation {
	t.Helper()
	i := newInstallation(t, kube)
	i.release = render(t, i.namespace, values)
	ensure.OK(t, kube.Client.ApplyObjects(t.Context(), local.Overwrite, i.release...))
	i.readRelease()
	return i
}

func (i *installation) helmUpgrade(values string) {
	helm := func(args ...string) []byte {
		return run(i.t, []string{"KUBECACHEDIR=" + i.t.TempDir()}, slices.Concat([]string{"helm"}, args, []string{"--kubeconfig", i.kube.Kubeconfig(), "-n", i.namespace})...)
	}
	helm("upgrade", "--install", "statusfold", "deploy/chart", "--values", writeFiles(i.t, map[string]string{"values": values})+"/values")
	i.release = decode(i.t, helm("get", "manifest", "statusfold"))
	i.readRelease()
}

func (i *installation) readRelease() {
	t := i.t
	clear(i.pods)
	for _, secret := range all[corev1.Secret](t, i.release, "Secret") {
		i.secrets[secret.Name] = secret.StringData
	}
	for _, deployment := range all[appsv1.Deployment](t, i.release, "Deployment") {
		i.pods[deployment.Name] = deployment.Spec.Template
	}
	for _, set := range all[appsv1.StatefulSet](t, i.release, "StatefulSet") {
		name := set.Spec.VolumeClaimTemplates[0].Name
		set.Spec.Template.Spec.Volumes = append(set.Spec.Template.Spec.Volumes,
			corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}})
		i.pods[set.Name] = set.Spec.Template
	}
	// A profile is enforced on pods. Their Deployments would only get a warning.
	for _, pod := range i.pods {
		ensure.OK(t, i.admit(pod))
	}
}

func (i *installation) admit(template corev1.PodTemplateSpec) error {
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name = "trial"
	object := &unstructured.Unstructured{Object: ensure.Value(runtime.DefaultUnstructuredConverter.ToUnstructured(pod))(i.t)}
	_, err := i.kube.Resource(i.t, "pod", i.namespace).Create(i.t.Context(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}

func (i *installation) clientOf(component string) *local.Client {
	config, _ := i.kube.ServiceAccount(i.t, i.namespace, i.pods["statusfold-"+component].Spec.ServiceAccountName)
	return ensure.Value(local.NewClient(config))(i.t)
}

// container does a kubelet's part.
func (i *installation) container(host, podName string, spec corev1.Container) container {
	c := container{host: host, command: slices.Concat(spec.Command, spec.Args), env: map[string]string{}, mounts: map[string]string{},
		confined: strings.HasPrefix(spec.Image, "statusfold:")}
	pod := i.pods[podName].Spec
	for _, variable := range spec.Env {
		if c.env[variable.Name] = variable.Value; variable.ValueFrom != nil {
			source := variable.ValueFrom.SecretKeyRef
			if c.env[variable.Name] = i.secrets[source.Name][source.Key]; c.env[variable.Name] == "" && source.Optional == nil {
				i.t.Fatalf("Secret %s has no key %s", source.Name, source.Key)
			}
		}
	}
	for _, mount := range spec.VolumeMounts {
		var files map[string]string
		switch volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]; {
		case volume.Secret != nil:
			files = i.secrets[volume.Secret.SecretName]
		case volume.ConfigMap != nil:
			files, _, _ = unstructured.NestedStringMap(i.kube.Get(i.t, "configmap", i.namespace+"/"+volume.ConfigMap.Name).Object, "data")
		}
		c.mounts[mount.MountPath] = writeFiles(i.t, files)
	}
	if name := pod.ServiceAccountName; name != "" {
		mounted := i.kube.Get(i.t, "serviceaccount", i.namespace+"/"+name).Object["automountServiceAccountToken"] != false
		ensure.Same(i.t, name+" has a token", slices.Contains([]string{"watcher", "writer", "compact"}, spec.Name), mounted)
		if mounted {
			config, _ := i.kube.ServiceAccount(i.t, i.namespace, name)
			server := ensure.Value(url.Parse(config.Host))(i.t)
			c.env["KUBERNETES_SERVICE_HOST"], c.env["KUBERNETES_SERVICE_PORT"] = server.Hostname(), server.Port()
			c.mounts["/var/run/secrets/kubernetes.io/serviceaccount"] = writeFiles(i.t,
				map[string]string{"token": config.BearerToken, "ca.crt": string(config.CAData), "namespace": i.namespace})
		}
	}
	return c
}

// start runs one replica of each component, and waits for its probes. A prefix keeps two releases' hosts apart.
func (i *installation) start(n *network, prefix string, components ...string) {
	host := func(component string) string {
		if prefix == "" {
			return "statusfold-" + component
		}
		return prefix + component
	}
	for _, component := range components {
		name := "statusfold-" + component
		n.hosts = append(n.hosts, host(component))
		for _, spec := range i.pods[name].Spec.InitContainers {
			ensure.OK(i.t, n.run(i.container(host(component), name, spec)))
		}
		n.start(i.container(host(component), name, i.pods[name].Spec.Containers[0]))
	}
	for _, component := range components {
		spec := i.pods["statusfold-"+component].Spec.Containers[0]
		for _, probe := range []*corev1.Probe{spec.LivenessProbe, spec.ReadinessProbe} {
			if probe == nil {
				continue
			}
			port := probe.HTTPGet.Port.String()
			if named := slices.IndexFunc(spec.Ports, func(p corev1.ContainerPort) bool { return p.Name == port }); named >= 0 {
				port = fmt.Sprint(spec.Ports[named].ContainerPort)
			}
			n.await(host(component), port, probe.HTTPGet.Path)
		}
	}
}
