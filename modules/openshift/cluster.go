package openshift

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/trueup-dev/trueup/modules"
)

type connection struct {
	Kubeconfig string `json:"kubeconfig"`
	Context    string `json:"context"`
}

func connectionOf(all map[string]jsontext.Value, name string) (c connection, err error) {
	if raw := all[name]; raw != nil {
		err = json.Unmarshal(raw, &c)
	} else if name != "" {
		err = fmt.Errorf("no kubernetes connection is named %q", name)
	}
	return c, err
}

// postponed says that a cluster cannot be asked yet.
type postponed struct {
	reason  string
	guarded bool
}

func (p *postponed) Error() string { return p.reason }

// clusters holds one client for each connection.
type clusters struct {
	mu   sync.Mutex
	made map[connection]project
}

// project is a namespace of a cluster.
type project struct {
	client          *rest.RESTClient
	host, namespace string
	// runsPlugin is set if the credentials come from a program.
	runsPlugin bool
}

func (all *clusters) open(r *modules.Resource, name, namespace string, pending *modules.Pending) (project, error) {
	link, err := connectionOf(r.Connections, name)
	if err != nil {
		return project{}, err
	}
	if _, changes := pending.Get("path:" + link.Kubeconfig); changes {
		return project{}, &postponed{reason: link.Kubeconfig + " is still to be written"}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	p, known := all.made[link]
	if !known {
		if p, err = connect(link); err != nil {
			return p, err
		}
		if all.made == nil {
			all.made = map[connection]project{}
		}
		all.made[link] = p
	}
	if p.runsPlugin && r.NoExec {
		return p, &postponed{"the cluster's credentials come from a program, which may not be run now", true}
	}
	p.namespace = cmp.Or(namespace, p.namespace)
	return p, nil
}

func connect(link connection) (project, error) {
	if _, err := os.Stat(link.Kubeconfig); link.Kubeconfig != "" && errors.Is(err, fs.ErrNotExist) {
		return project{}, modules.Lacks("connection", "path:"+link.Kubeconfig, "the kubeconfig "+link.Kubeconfig)
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	// A migration would write to the user's folder.
	rules.ExplicitPath, rules.MigrationRules, rules.WarnIfAllMissing = link.Kubeconfig, nil, false
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: link.Context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return project{}, &modules.Failure{
			Field: "connection", Missing: "kubeconfig:default",
			Message: "no cluster is configured; log in with oc, set KUBECONFIG, or declare a kubernetes connection",
		}
	} else if err != nil {
		return project{}, modules.Fail("connection", "cannot use the kubeconfig: %v", err)
	}
	p := project{host: config.Host, runsPlugin: config.ExecProvider != nil}
	if p.runsPlugin {
		config.ExecProvider.StdinUnavailable, config.ExecProvider.StdinUnavailableMessage = true, "trueup never prompts"
	}
	// The server's own fairness, with Retry-After, sets the pace.
	config.UserAgent, config.QPS, config.WarningHandler = "trueup", -1, rest.NoWarnings{}
	config.NegotiatedSerializer = serializer.NewCodecFactory(runtime.NewScheme()).WithoutConversion()
	if p.namespace, _, err = loader.Namespace(); err == nil {
		p.client, err = rest.UnversionedRESTClientFor(config)
	}
	return p, err
}

// request is a call to the image API. Its body may be empty.
type request struct {
	method, resource, name string
	body                   []byte
}

// requestLimit is what the server is given for one request; its own default is too short for an import of many tags.
const requestLimit = 3 * time.Minute

// call makes a request and gives the answer's body. The server's refusal is a *status.
func (p project) call(ctx context.Context, r request) ([]byte, error) {
	call := p.client.Verb(r.method).AbsPath("/apis", apiVersion).Namespace(p.namespace).Resource(r.resource).Timeout(requestLimit)
	if r.name != "" {
		call = call.Name(r.name)
	}
	if r.body != nil {
		call = call.SetHeader("Content-Type", "application/json").Body(r.body)
	}
	var body []byte
	done := make(chan error, 1)
	// A credential plugin heeds no context, so the wait for it has to.
	go func() {
		var err error
		body, err = call.DoRaw(ctx)
		done <- err
	}()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		return nil, fmt.Errorf("%s: %w", p.host, context.Cause(ctx))
	}
	answer, refused := errors.AsType[*apierrors.StatusError](err)
	if !refused {
		return body, err
	}
	failure := &status{}
	if json.Unmarshal(body, failure) != nil || failure.Message == "" {
		failure = &status{Message: cmp.Or(string(bytes.TrimSpace(body[:min(len(body), 200)])), answer.Error())}
	}
	switch failure.Code = int(answer.ErrStatus.Code); {
	case failure.Code == http.StatusUnauthorized:
		return nil, fmt.Errorf("%s refuses the credentials (%w); log in again", p.host, failure)
	case failure.Code == http.StatusNotFound && failure.Details.Kind == "":
		// A missing object is named in the details. This is a missing API, and says nothing of the stream.
		return nil, fmt.Errorf("%s does not serve %s in %s; is it an OpenShift cluster?", p.host, r.resource, apiVersion)
	}
	return nil, failure
}

// read gives a stream; one that does not exist is empty.
func (p project) read(ctx context.Context, name string) (*stream, error) {
	s := newStream(name)
	body, err := p.call(ctx, request{method: http.MethodGet, resource: "imagestreams", name: name})
	if hasCode(err, http.StatusNotFound) {
		return s, nil
	} else if err == nil {
		err = json.Unmarshal(body, s)
	}
	if err == nil && !s.exists() {
		err = errors.New("the answer is not an image stream")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the image stream %s/%s: %w", p.namespace, name, err)
	}
	return s, nil
}

// submit sends an import. It stores nothing unless spec.Import is set; the server's dryRun would not keep it from that.
func (p project) submit(ctx context.Context, of metadata, spec importSpec) (importStatus, error) {
	var reply struct {
		Status importStatus `json:"status"`
	}
	body, err := p.call(ctx, request{method: http.MethodPost, resource: "imagestreamimports", body: modules.JSON(importRequest{apiVersion, "ImageStreamImport", of, spec})})
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	if err == nil && len(reply.Status.Images) != len(spec.Images) {
		err = fmt.Errorf("the server answers for %d images of %d", len(reply.Status.Images), len(spec.Images))
	}
	return reply.Status, err
}

// groups divides imports among requests. Within one, the first entry of a repository decides for all whether it is verified.
func groups(all []imageImport) [][]imageImport {
	const size = 25
	var out [][]imageImport
	for _, insecure := range []bool{false, true} {
		var alike []imageImport
		for _, entry := range all {
			if entry.Import.Insecure == insecure {
				alike = append(alike, entry)
			}
		}
		for ; len(alike) > 0; alike = alike[min(size, len(alike)):] {
			out = append(out, alike[:min(size, len(alike))])
		}
	}
	return out
}
