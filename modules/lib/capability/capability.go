// Package capability reads and writes the capabilities of a program's file: as setcap spells them, and as Linux stores them.
package capability

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Attribute is the extended attribute that holds them.
const Attribute = "security.capability"

// names are in the order of the kernel's numbers.
var names = []string{
	"chown", "dac_override", "dac_read_search", "fowner", "fsetid", "kill", "setgid", "setuid", "setpcap", "linux_immutable",
	"net_bind_service", "net_broadcast", "net_admin", "net_raw", "ipc_lock", "ipc_owner", "sys_module", "sys_rawio", "sys_chroot", "sys_ptrace",
	"sys_pacct", "sys_admin", "sys_boot", "sys_nice", "sys_resource", "sys_time", "sys_tty_config", "mknod", "lease", "audit_write",
	"audit_control", "setfcap", "mac_override", "mac_admin", "syslog", "wake_alarm", "block_suspend", "audit_read", "perfmon", "bpf",
	"checkpoint_restore",
}

// Set is the capabilities of a file, a bit for each.
type Set struct {
	permitted, inheritable uint64
	// effective is one flag for them all.
	effective bool
}

// stored is the attribute. Revision 3 adds the root of a user namespace after it, which the kernel looks after.
type stored struct {
	Flags uint32
	// Halves are the low 32 capabilities, and then the high ones.
	Halves [2]struct{ Permitted, Inheritable uint32 }
}

const (
	revision2     = 0x02000000
	effectiveFlag = 1
)

// Parse reads clauses such as cap_net_raw,cap_net_admin=ep. Names with no flags get "ep", which lets any program use them.
func Parse(clauses []string) (Set, error) {
	var set Set
	var effective uint64
	for clause := range strings.FieldsSeq(strings.ToLower(strings.Join(clauses, " "))) {
		listed, flags, hasFlags := strings.Cut(strings.Replace(clause, "+", "=", 1), "=")
		if !hasFlags {
			flags = "ep"
		}
		if strings.Trim(flags, "eip") != "" || !strings.ContainsAny(flags, "ip") {
			return set, fmt.Errorf("the flags of %q must be p, i or both, with or without e", clause)
		}
		bits, err := bitsOf(listed)
		if err != nil {
			return set, err
		}
		for flag, target := range map[rune]*uint64{'p': &set.permitted, 'i': &set.inheritable, 'e': &effective} {
			if strings.ContainsRune(flags, flag) {
				*target |= bits
			}
		}
	}
	set.effective = effective != 0
	if set.effective && effective != set.permitted|set.inheritable {
		return set, errors.New("a file has the flag e for all its capabilities, or for none")
	}
	return set, nil
}

func bitsOf(listed string) (uint64, error) {
	var bits uint64
	for name := range strings.SplitSeq(strings.Trim(listed, ","), ",") {
		number := slices.Index(names, strings.TrimPrefix(name, "cap_"))
		if number < 0 {
			return 0, fmt.Errorf("%q is not a capability; capabilities(7) lists them, such as cap_net_bind_service", name)
		}
		bits |= 1 << number
	}
	return bits, nil
}

// Decode reads the attribute. A file without one has the empty Set.
func Decode(attribute []byte) Set {
	var s stored
	padded := append(slices.Clone(attribute), make([]byte, binary.Size(s))...)
	_, _ = binary.Decode(padded, binary.LittleEndian, &s) // The padding makes it long enough.
	low, high := s.Halves[0], s.Halves[1]
	return Set{
		permitted:   uint64(high.Permitted)<<32 | uint64(low.Permitted),
		inheritable: uint64(high.Inheritable)<<32 | uint64(low.Inheritable),
		effective:   s.Flags&effectiveFlag != 0,
	}
}

// Encode gives the attribute, which is empty for the empty Set.
func (set Set) Encode() []byte {
	if set == (Set{}) {
		return nil
	}
	s := stored{Flags: revision2}
	if set.effective {
		s.Flags |= effectiveFlag
	}
	for i := range s.Halves {
		s.Halves[i].Permitted = uint32(set.permitted >> (32 * i))
		s.Halves[i].Inheritable = uint32(set.inheritable >> (32 * i))
	}
	attribute, _ := binary.Append(nil, binary.LittleEndian, s) // It has a fixed size.
	return attribute
}

// Clauses spells the set, a clause for each capability.
func (set Set) Clauses() []string {
	var clauses []string
	for number := range 64 {
		flags := ""
		if set.inheritable&(1<<number) != 0 {
			flags += "i"
		}
		if set.permitted&(1<<number) != 0 {
			flags += "p"
		}
		if flags == "" {
			continue
		}
		if set.effective {
			flags = "e" + flags
		}
		name := strconv.Itoa(number)
		if number < len(names) {
			name = "cap_" + names[number]
		}
		clauses = append(clauses, name+"="+flags)
	}
	return clauses
}
