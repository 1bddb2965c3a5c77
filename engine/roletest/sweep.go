package roletest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/trueup-dev/trueup/engine/fleet"
)

// A killed test leaves its instance. On the machine where it ran, the next test can tell at once, since the instance's
// claim is there and nobody holds it. On any other, it can tell once the time limit of the killed test is long past.

const (
	// expiryKey holds the time from which any test may remove an instance. One that is to be kept has none.
	expiryKey = fleet.ThrowawayKey + "-expires"
	// grace follows a test's time limit, and allows for its last steps and for clocks that differ.
	grace = time.Hour
	// claimsLast is how long the claim of a killed test stays, if no later test comes to its server and project.
	claimsLast = 30 * 24 * time.Hour

	namePrefix = "trueup-test-"
)

func newName() string { return namePrefix + strings.ToLower(rand.Text()[:12]) }

// claim is a folder with the name of an instance. The test that uses the instance holds a lock on it, which the kernel
// releases however that test ends.
type claim struct {
	name, dir string
	lock      *flock.Flock
}

var errClaimed = errors.New("another test is using it")

// claim takes that of an instance, and makes it if there is none.
func (l *lab) claim(name string) (*claim, error) {
	dir := filepath.Join(l.claimsDir(), name)
	if err := os.MkdirAll(l.CacheDir, 0o755); err != nil {
		return nil, fmt.Errorf("cannot use the cache (TRUEUP_CACHE_DIR moves it): %w", err)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, errClaimed
	}
	return &claim{name: name, dir: dir, lock: lock}, nil
}

// drop ends a claim whose instance is gone, or is to be kept.
func (c *claim) drop() error { return errors.Join(os.RemoveAll(c.dir), c.lock.Close()) }

// discard removes the instance of a claim. If that fails, the claim stays for the next test to find.
func (l *lab) discard(ctx context.Context, c *claim) (found bool, err error) {
	found, err = l.remove(ctx, c)
	if err != nil {
		return false, errors.Join(err, c.lock.Close())
	}
	return found, c.drop()
}

// listed is an entry in the project's listing.
type listed struct {
	Name   string            `json:"name"`
	Config map[string]string `json:"config"`
}

// sweep removes the instances that killed tests have left in the project, and gives a notice for each.
func (l *lab) sweep(ctx context.Context) (notices []string, err error) {
	var instances []listed
	if _, err := l.server.Get(ctx, "instances?recursion=1", &instances); err != nil {
		return nil, err
	}
	for _, instance := range instances {
		if ctx.Err() != nil || !l.mayBeAbandoned(instance) {
			continue
		}
		found := false
		c, err := l.claim(instance.Name)
		if err == nil {
			found, err = l.discard(ctx, c)
		}
		switch {
		case errors.Is(err, errClaimed):
		case err != nil:
			notices = append(notices, fmt.Sprintf("cannot remove %s, which an earlier test has left: %v", instance.Name, err))
		case found:
			notices = append(notices, "removed "+instance.Name+", which an earlier test had left")
		}
	}
	l.dropOldClaims()
	return notices, nil
}

// mayBeAbandoned reports whether a test made an instance, and has given it up unless it still holds the claim.
func (l *lab) mayBeAbandoned(instance listed) bool {
	isMarked := instance.Config[fleet.ThrowawayKey] == fleet.ThrowawayMark(l.Instance.Project, instance.Name)
	expiry, err := time.Parse(time.RFC3339, instance.Config[expiryKey])
	if !isMarked || err != nil || !isOwnName(instance.Name) {
		return false
	}
	_, err = os.Stat(filepath.Join(l.claimsDir(), instance.Name))
	wasMadeHere := err == nil
	return wasMadeHere || time.Now().After(expiry)
}

func isOwnName(name string) bool {
	return regexp.MustCompile(`^` + namePrefix + `[a-z2-7]{12}$`).MatchString(name)
}

// dropOldClaims only saves space, so what it cannot do is left.
func (l *lab) dropOldClaims() {
	entries, _ := os.ReadDir(l.claimsDir())
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || time.Since(info.ModTime()) < claimsLast {
			continue
		}
		c, err := l.claim(entry.Name())
		if err == nil {
			_ = c.drop()
		}
	}
}
