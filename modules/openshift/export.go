package openshift

import (
	"context"
	"fmt"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/kubernetes/cluster"
)

// export describes the streams that are named, as NAME or NAMESPACE/NAME; with no name, all those of the context's namespace.
func export(ctx context.Context, _ modules.Env, request modules.ExportRequest) ([]modules.Exported, error) {
	ctx, cancel := context.WithTimeout(ctx, modules.ReadLimit)
	defer cancel()
	link, err := cluster.ConnectionOf(request.Connections, request.Connection)
	if err != nil {
		return nil, err
	}
	client, err := cluster.Connect(link)
	if err != nil {
		return nil, err
	}
	home := project{client}
	var all []modules.Exported
	add := func(p project, live *stream) {
		s, omitted := specOf(p, live)
		s.Connection = request.Connection
		object := modules.Exported{
			ID:     p.Namespace + "-" + s.Name,
			Object: objectKey(link, p.Namespace, s.Name),
			Spec:   modules.JSON(s),
		}
		if omitted != nil {
			object.Note = "these tags are neither imported nor aliases of an image in the stream, and are left out: " + strings.Join(omitted, ", ")
		}
		all = append(all, object)
	}
	if len(request.Names) == 0 {
		streams, err := home.list(ctx)
		if err != nil {
			return nil, err
		}
		for i := range streams {
			add(home, &streams[i])
		}
		return all, nil
	}
	for _, name := range request.Names {
		p := home
		namespace, rest, qualified := strings.Cut(name, "/")
		if qualified {
			p.Namespace = namespace
			name = rest
		}
		live, err := p.read(ctx, name)
		if err != nil {
			return nil, err
		}
		if !live.exists() {
			return nil, fmt.Errorf("there is no image stream %s/%s", p.Namespace, name)
		}
		add(p, live)
	}
	return all, nil
}

// specOf describes a stream. It says `update: never`, or the plan would not be empty once a source has moved.
func specOf(p project, live *stream) (s spec, omitted []string) {
	s = spec{Namespace: p.Namespace, Name: live.Metadata.Name, Tags: map[string]tagSpec{}, policy: policy{Update: "never"}}
	d := &draft{project: p, spec: &s, tags: live.specTags(), digests: live.digests()}
	for _, tag := range live.Spec.Tags {
		own := policy{ReferencePolicy: specWord(references, tag.Reference.Type)}
		target := d.hop(tag)
		digest := d.digests[tag.Name]
		switch {
		case digest != "" && tag.imported():
			own.ImportMode = specWord(modes, tag.Import.Mode)
			own.Scheduled = new(tag.Import.Scheduled)
			if tag.Import.Insecure {
				own.Insecure = new(true)
			}
			s.Tags[tag.Name] = tagSpec{Source: tag.From.Name, policy: own}
		case digest != "" && digest == d.digests[target] && d.tags[target].From.Kind != alias:
			s.Tags[tag.Name] = tagSpec{PointsTo: target, policy: own}
		default:
			omitted = append(omitted, tag.Name)
		}
	}
	for _, tag := range live.Status.Tags {
		if _, inSpec := d.tags[tag.Tag]; !inSpec {
			omitted = append(omitted, tag.Tag)
		}
	}
	return s, omitted
}
