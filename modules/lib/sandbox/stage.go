package sandbox

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/trueup-dev/trueup/modules/lib/content"
	"github.com/trueup-dev/trueup/modules/lib/hostfs"
)

// stage checks changes, and gives them with the content of each file copied to the staging folder.
func (s *Sandbox) stage(ctx context.Context, changes []Change) ([]Change, error) {
	opener := &content.Opener{CacheDir: s.CacheDir}
	defer opener.Close()
	staged := make([]Change, len(changes))
	for i, change := range changes {
		if !filepath.IsAbs(change.Path) {
			return nil, fmt.Errorf("cannot put %q in the sandbox: it is not an absolute path", change.Path)
		}
		staged[i] = Change{Path: filepath.Clean(change.Path), Node: change.Node}
		if !change.Node.Is(hostfs.File) {
			continue
		}
		node := *change.Node
		if node.Content == nil {
			node.Content = content.Of(nil)
		}
		copied, err := copyInto(ctx, s.layout.staging(), opener, node.Content)
		if err != nil {
			return nil, fmt.Errorf("cannot put %s in the sandbox: %w", change.Path, err)
		}
		node.Content = copied
		staged[i].Node = &node
	}
	return staged, nil
}
