package guest

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/canonical/lxd/shared/api"

	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

// SFTP neither shows nor sets extended attributes, so only a program in the instance can carry them over.

// copyAttributes gives a staged file the ACL, the capabilities, the labels and the other extended attributes of the one that it
// replaces. It does nothing in an instance whose cp cannot, as BusyBox's, or where this client may run nothing.
func (w *fileWriter) copyAttributes(ctx context.Context, from, to string) error {
	if w.lacksCopier {
		return nil
	}
	copier := []string{"cp", "--attributes-only", "--no-dereference", "--preserve=mode,xattr"}
	failure, err := w.runOnFiles(ctx, append(copier, "--"), from, to)
	if err == nil && failure == "" {
		return nil
	}
	refusal, probeErr := w.runOnFiles(ctx, append(copier, "--version"))
	switch {
	case refusal != "" || api.StatusErrorCheck(probeErr, http.StatusForbidden):
		w.lacksCopier = true
		return nil
	case probeErr != nil:
		return probeErr
	case err != nil:
		return err
	}
	return fmt.Errorf("its ACL and extended attributes cannot be carried over, so it is left as it was: %s", failure)
}

// runOnFiles runs a program in the instance, with some paths as its last arguments. failure is empty if it succeeds.
func (w *fileWriter) runOnFiles(ctx context.Context, argv []string, names ...string) (failure string, err error) {
	server, err := w.client.Open(ctx)
	if err != nil {
		return "", err
	}
	var stderr bytes.Buffer
	command := lxdconn.Command{Argv: append(argv, names...), Stderr: &stderr}
	joined := strings.Join(names, "\x00")
	if !utf8.ValidString(joined) { // the arguments travel as JSON
		command.Argv = append([]string{"xargs", "-0"}, argv...)
		command.Stdin = strings.NewReader(joined)
	}
	code, err := server.Exec(ctx, w.instance.Name, command)
	if err != nil || code == 0 {
		return "", err
	}
	return strings.TrimSuffix(fmt.Sprintf("%s exited with %d: %s", argv[0], code, strings.TrimSpace(stderr.String())), ": "), nil
}
