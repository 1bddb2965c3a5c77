package files

import (
	"bytes"
	"context"
	"regexp"
	"strings"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/fileplan"
	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// assembly is the fields of a file that is put together from the files of a folder.
type assembly struct {
	Fragments string `json:"fragments,omitempty"`
	Match     string `json:"match,omitempty"`
	Separator string `json:"separator,omitempty"`
}

const maxAssembled = 64 << 20

func (a assembly) isAssembled(r *modules.Resource) bool {
	return a.Fragments != "" || r.Waits("fragments")
}

func (a assembly) checkAssembly(r *modules.Resource, c *modules.Checked) {
	switch {
	case a.Fragments != "":
		c.Needs = append(c.Needs, fileplan.Key(strings.TrimSuffix(a.Fragments, "/")+"/"))
	case !a.isAssembled(r) && a != (assembly{}):
		c.Refuse("", "`match` and `separator` go with `fragments`")
	}
}

// assemble joins the fragments as pending work would leave them. It also gives one that is private, if any is,
// since the file must then be kept as a copy of that one would be.
func (a assembly) assemble(ctx context.Context, d *fileplan.Draft, r *modules.Resource) (*content.Content, *hostfs.Place, error) {
	if r.Waits("fragments") || r.Waits("match") || r.Waits("separator") {
		return &content.Content{Unknown: true}, nil, nil
	}
	fragments, err := a.list(d)
	if err != nil {
		return nil, nil, err
	}
	var joined, last []byte
	var private *hostfs.Place
	for i, fragment := range fragments {
		if int64(len(joined))+fragment.Node.Content.Size > maxAssembled {
			return nil, nil, modules.Fail("fragments", "the files of %s are larger than 64 MiB together, which is the limit", a.Fragments)
		}
		if i > 0 {
			joined = append(joined, a.joint(last)...)
		}
		last, err = d.Opener.ReadAll(ctx, fragment.Node.Content)
		if err != nil {
			return nil, nil, err
		}
		joined = append(joined, last...)
		// One that its own mode closes counts for more than one in a closed folder.
		isFirstShielded := private == nil && d.IsPrivate(fragment.Path, fragment.Node)
		if isFirstShielded || fragment.Node.Private() {
			private = fragment
		}
	}
	return content.Of(joined), private, nil
}

// joint is what comes between a fragment and the next, which starts on a line of its own.
func (a assembly) joint(fragment []byte) string {
	var joint string
	if !bytes.HasSuffix(fragment, []byte("\n")) {
		joint = "\n"
	}
	if a.Separator != "" {
		joint += strings.TrimSuffix(a.Separator, "\n") + "\n"
	}
	return joint
}

// list gives the fragments in the order of their names. The file itself may lie among them, and is none.
func (a assembly) list(d *fileplan.Draft) ([]*hostfs.Place, error) {
	pattern, err := regexp.Compile(a.Match)
	if err != nil {
		return nil, modules.Fail("match", "%v", err)
	}
	folder, err := d.Existing("fragments", a.Fragments, hostfs.Dir)
	if err != nil {
		return nil, err
	}
	var all []*hostfs.Place
	err = d.Children(folder, func(name string, child *hostfs.Place) error {
		if strings.HasPrefix(name, ".") || !pattern.MatchString(name) {
			return nil
		}
		place, err := d.Locate("fragments", child.Path, true, true)
		if err == nil && place.Node == nil && place.Path != d.Root {
			return modules.Lacks("fragments", fileplan.Key(place.Path), child.Path+" is a link to "+child.Node.Target+", which")
		}
		if err != nil || !place.Node.Is(hostfs.File) || place.Path == d.Root {
			return err
		}
		all = append(all, place)
		return place.Node.CheckReadable()
	})
	return all, err
}
