// Package cluster reaches a Kubernetes API server as kubectl would, for the kinds that use a kubernetes connection.
package cluster

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trueup-dev/trueup/modules"
)

// Connection is the spec of a kubernetes connection.
type Connection struct {
	Kubeconfig string `json:"kubeconfig"`
	Context    string `json:"context"`
}

// ConnectionOf finds a connection by its name. The default one need not be declared.
func ConnectionOf(all map[string]jsontext.Value, name string) (Connection, error) {
	var c Connection
	raw := all[name]
	if raw == nil && name != "" {
		return c, fmt.Errorf("no kubernetes connection is named %q", name)
	}
	if raw == nil {
		return c, nil
	}
	err := json.Unmarshal(raw, &c)
	return c, err
}

// Deferral says that a cluster cannot be asked yet.
type Deferral struct {
	Reason  string
	guarded bool
}

func (p *Deferral) Error() string { return p.Reason }

// DeferOrFail gives the plan of a Deferral, and any other error as it is.
func DeferOrFail(err error) (modules.Plan, error) {
	waits, ok := errors.AsType[*Deferral](err)
	if !ok {
		return modules.Plan{}, err
	}
	return modules.Plan{Action: modules.Deferred, Guarded: waits.guarded, Reason: waits.Reason}, nil
}

// Pool holds one client for each connection.
type Pool struct {
	mu   sync.Mutex
	made map[Connection]Client
}

// Client reaches a cluster. Namespace is the one that is meant where none is named.
type Client struct {
	client          *rest.RESTClient
	Host, Namespace string
	// runsPlugin is set if the credentials come from a program.
	runsPlugin bool
}

// Open gives the client of the connection with a name. An empty namespace stands for that of its context.
func (all *Pool) Open(r *modules.Resource, name, namespace string, pending *modules.Pending) (Client, error) {
	link, err := ConnectionOf(r.Connections, name)
	if err != nil {
		return Client{}, err
	}
	_, changes := pending.Get("path:" + link.Kubeconfig)
	if changes {
		return Client{}, &Deferral{Reason: link.Kubeconfig + " is still to be written"}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	p, known := all.made[link]
	if !known {
		p, err = Connect(link)
		if err != nil {
			return p, err
		}
		if all.made == nil {
			all.made = map[Connection]Client{}
		}
		all.made[link] = p
	}
	if p.runsPlugin && r.NoExec {
		return p, &Deferral{Reason: "the cluster's credentials come from a program, which may not be run now", guarded: true}
	}
	p.Namespace = cmp.Or(namespace, p.Namespace)
	return p, nil
}

func loaderOf(link Connection) (clientcmd.ClientConfig, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	// A migration would write to the user's folder.
	rules.MigrationRules = nil
	rules.ExplicitPath = link.Kubeconfig
	rules.WarnIfAllMissing = false
	if err := checkFiles(rules.GetLoadingPrecedence()); err != nil {
		return nil, err
	}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: link.Context}), nil
}

// Destination is where a connection leads: a server, and the namespace that is meant there where none is named.
type Destination struct{ Server, Namespace string }

// DestinationOf reads only the kubeconfig. It is zero if that does not tell, and Connect then says why.
func DestinationOf(link Connection) Destination {
	loader, err := loaderOf(link)
	if err != nil {
		return Destination{}
	}
	raw, _ := loader.RawConfig()
	context := raw.Contexts[cmp.Or(link.Context, raw.CurrentContext)]
	if context == nil || raw.Clusters[context.Cluster] == nil {
		return Destination{}
	}
	return Destination{Server: raw.Clusters[context.Cluster].Server, Namespace: cmp.Or(context.Namespace, "default")}
}

// Connect reads a kubeconfig. It sends nothing yet.
func Connect(link Connection) (Client, error) {
	if _, err := os.Stat(link.Kubeconfig); link.Kubeconfig != "" && errors.Is(err, fs.ErrNotExist) {
		return Client{}, modules.Lacks("connection", "path:"+link.Kubeconfig, "the kubeconfig "+link.Kubeconfig)
	}
	loader, err := loaderOf(link)
	if err != nil {
		return Client{}, modules.Fail("connection", "cannot use the kubeconfig: %v", err)
	}
	raw, _ := loader.RawConfig() // ClientConfig reports its faults
	if err := checkFiles(filesOf(&raw, link.Context)); err != nil {
		return Client{}, modules.Fail("connection", "cannot use the kubeconfig: %v", err)
	}
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return Client{}, &modules.Failure{
			Field:   "connection",
			Missing: "kubeconfig:default",
			Message: "no cluster is configured; log in, set KUBECONFIG, or declare a kubernetes connection",
		}
	}
	if err != nil {
		return Client{}, modules.Fail("connection", "cannot use the kubeconfig: %v", err)
	}
	p := Client{Host: config.Host, runsPlugin: config.ExecProvider != nil}
	if p.runsPlugin {
		config.ExecProvider.StdinUnavailable = true
		config.ExecProvider.StdinUnavailableMessage = "trueup never prompts"
	}
	config.UserAgent = "trueup"
	config.WarningHandler = rest.NoWarnings{}
	// The server's own fairness, with Retry-After, sets the pace.
	config.QPS = -1
	config.NegotiatedSerializer = serializer.NewCodecFactory(runtime.NewScheme()).WithoutConversion()
	p.Namespace, _, err = loader.Namespace()
	if err != nil {
		return Client{}, err
	}
	p.client, err = rest.UnversionedRESTClientFor(config)
	return p, err
}
