package project

import (
	"context"
	"sync"

	"github.com/trueup-dev/trueup/modules"
	"github.com/trueup-dev/trueup/modules/lib/lxdconn"
)

// unenrolledError is the error of reading through a connection that an apply must enrol first.
type unenrolledError struct{ connection, server string }

func (u unenrolledError) Error() string {
	return u.server + " does not trust the connection's certificate yet; an apply enrols it"
}

// enrolmentNotices holds, by resource id, the news of an enrolment for the plan that follows it.
var enrolmentNotices sync.Map

// takeEnrolmentNotice gives that news once. It is empty if there is none.
func takeEnrolmentNotice(id string) string {
	notice, _ := enrolmentNotices.LoadAndDelete(id)
	text, _ := notice.(string)
	return text
}

// enrol has the server trust the connection. It then fails as stale, so that the resource is planned again now that it
// can be read. Its object is untouched, so no watcher is triggered.
func (c Client) enrol(ctx context.Context) error {
	enrolled, err := lxdconn.Enrol(ctx, c.spec)
	if err != nil {
		return modules.Untouched(err)
	}
	if enrolled {
		enrolmentNotices.Store(c.Resource.ID, "enrolled the connection's certificate with "+c.Server)
	}
	return &modules.Failure{
		Message:   c.Server + " accepted the certificate, but still does not trust it",
		Stale:     true,
		Untouched: true,
	}
}
