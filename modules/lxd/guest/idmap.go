package guest

import (
	"encoding/json/v2"
	"slices"

	"github.com/trueup-dev/trueup/modules/lxd/project"
)

// idRange is a range of a container's id map, as LXD records it.
type idRange struct {
	Users  bool `json:"Isuid"`
	Groups bool `json:"Isgid"`
	First  int  `json:"Nsid"`
	Size   int  `json:"Maprange"`
}

func (r idRange) contains(id int) bool { return id >= r.First && id-r.First < r.Size }

// idMap is the numbers of users and groups that exist in an instance. An empty one is not known, and allows any.
type idMap []idRange

// idMapOf reads LXD's record. That holds only while the instance runs, since it may change at the next start.
func idMapOf(o *project.Object) idMap {
	if o.ToBeStarted || o.PowerState() == project.Stopped {
		return nil
	}
	var ranges idMap
	if err := json.Unmarshal([]byte(o.Config["volatile.idmap.current"]), &ranges); err != nil {
		return nil
	}
	return ranges
}

func (m idMap) hasUser(uid int) bool {
	return len(m) == 0 || slices.ContainsFunc(m, func(r idRange) bool { return r.Users && r.contains(uid) })
}

func (m idMap) hasGroup(gid int) bool {
	return len(m) == 0 || slices.ContainsFunc(m, func(r idRange) bool { return r.Groups && r.contains(gid) })
}
