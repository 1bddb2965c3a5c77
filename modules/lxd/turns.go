package lxd

import (
	"sync"

	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// The server does not guard some classes against requests that overlap. It fails to read one ACL while another is being
// deleted, and works out a bridge's firewall and a peer's other side from what it has read before a write.
// So the objects of a class that came with an API extension are written one at a time, and not read meanwhile.

// turns holds a *sync.RWMutex for each server and class.
var turns sync.Map

// turn gives the lock of the kind's class on a server. Other classes get one that nothing else has.
func (k objectKind) turn(client project.Client) *sync.RWMutex {
	if k.class.Extension == "" {
		return &sync.RWMutex{}
	}
	lock, _ := turns.LoadOrStore(client.KeptKey(k.class), &sync.RWMutex{})
	return lock.(*sync.RWMutex)
}
