package cache

import (
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// followLimit is how long an init waits for another that seems to need the same providers. That one may be prompting.
const followLimit = 15 * time.Second

// leadOrFollow lets one of the inits that start cold at the same time go first. The others then get its entries as a
// hint, where each would have unpacked and verified a copy of its own. Whatever fails here costs only time.
func (s *Session) leadOrFollow(ctx context.Context, source string) {
	needs := regexp.MustCompile(`\b(source"?\s*[=:]\s*"[^"]*|(resource|data|provider)\s+"[^"_]*)`).FindAllString(source, -1)
	slices.Sort(needs)
	dir := s.cache.path("leading", digest(append(slices.Compact(needs), s.verified())...))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return
	}
	lead, err := lockFolder(dir, syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		s.lead = lead
		return
	}
	ctx, cancel := context.WithTimeout(ctx, followLimit)
	defer cancel()
	for ctx.Err() == nil && errors.Is(err, syscall.EWOULDBLOCK) {
		time.Sleep(20 * time.Millisecond)
		lead, err = lockFolder(dir, syscall.LOCK_SH|syscall.LOCK_NB)
	}
	if err == nil {
		_ = lead.Close() // It was only looked at.
	}
}

// endLead lets the inits that follow this one go on.
func (s *Session) endLead() {
	if s.lead != nil {
		_ = os.Remove(s.lead.Name()) // If it stays, the next to lead takes it.
		_ = s.lead.Close()
	}
}
