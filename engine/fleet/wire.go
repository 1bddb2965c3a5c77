package fleet

import (
	"bufio"
	"crypto/sha256"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/trueup-dev/trueup/engine"
	"github.com/trueup-dev/trueup/engine/pack"
	"github.com/trueup-dev/trueup/engine/planfile"
	"github.com/trueup-dev/trueup/engine/report"
	"github.com/trueup-dev/trueup/modules/lib/lossless"
	"golang.org/x/sys/unix"
)

// order is a job for a host, which names its files from the top of Files. Both ends are one release, so it needs no version.
type order struct {
	Job   engine.Job   `json:"job"`
	Files []pack.Entry `json:"files"`
	// Mode is that of the folder that holds them all, which a copy of that folder takes after.
	Mode uint32 `json:"mode,omitzero"`
	// Dir is the folder among them that the job names its files from.
	Dir string `json:"dir,omitempty"`
	// Imports is how many News are to come.
	Imports int `json:"imports,omitzero"`
}

// message is a line of the conversation, with one field set:
//
//	host: Hello
//	controller: Gather          host: Facts          each as often as it takes
//	controller: Errand          host: Answer
//	controller: Order
//	host: Need                  controller: the bytes of those files
//	host: Ask                   controller: Secret
//	host: Progress, News, Idle or Plan, and last Report or Fault
//	controller: Next, to start again after Hello
//
// The controller may send Signal and News at any time after the files.
type message struct {
	Hello    *hello              `json:"hello,omitzero"`
	Gather   []string            `json:"gather,omitempty"`
	Facts    map[string]toldFact `json:"facts,omitempty"`
	Order    *order              `json:"order,omitzero"`
	Need     *[]string           `json:"need,omitzero"`
	Ask      string              `json:"ask,omitempty"`
	Secret   *secret             `json:"secret,omitzero"`
	Signal   int                 `json:"signal,omitzero"`
	Progress string              `json:"progress,omitempty"`
	Errand   *errand             `json:"errand,omitzero"`
	Answer   *answer             `json:"answer,omitzero"`
	News     *engine.News        `json:"news,omitzero"`
	Idle     *int                `json:"idle,omitzero"`
	Plan     *planfile.Plan      `json:"plan,omitzero"`
	Next     bool                `json:"next,omitzero"`
	Report   *report.Document    `json:"report,omitzero"`
	Fault    string              `json:"fault,omitempty"`
}

type hello struct {
	Version string `json:"version"`
	// Journal is the same for two hosts only if they are one machine, with one state directory.
	Journal string `json:"journal"`
}

// journalID is hello.Journal. Containers share a boot, and copies of an image an id, but each has its own root folder.
func journalID(stateDir string) string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without one, the name tells machines apart
	name, _ := os.Hostname()
	var root unix.Stat_t
	_ = unix.Stat("/", &root) // it is there
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %s %d %d %s", boot, name, root.Dev, root.Ino, stateDir)))
}

// toldFact has neither a value nor an error if there is no fact of that name.
type toldFact struct {
	Value jsontext.Value `json:"value,omitzero"`
	Error string         `json:"error,omitempty"`
}

type secret struct {
	Value string `json:"value,omitempty"`
	Error string `json:"error,omitempty"`
}

// wire is one end of the conversation.
type wire struct {
	in *bufio.Reader
	mu sync.Mutex
	// out is written under mu.
	out io.Writer
}

func (w *wire) send(m message) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err := w.out.Write(append(lossless.JSON(m), '\n'))
	return err
}

var errLost = errors.New("the connection was lost")

func (w *wire) line() ([]byte, error) {
	const longest = 512 << 20
	var line []byte
	for len(line) < longest {
		part, err := w.in.ReadSlice('\n')
		line = append(line, part...)
		if err == nil {
			return line, nil
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return nil, errLost
		}
	}
	return nil, errors.New("a message is longer than 512 MiB, which is the limit")
}

func (w *wire) receive() (m message, err error) {
	line, err := w.line()
	if err == nil && lossless.Unmarshal(line, &m) != nil {
		err = fmt.Errorf("something else wrote to the connection: %.80q", line)
	}
	if m.Fault != "" {
		err = errors.New(m.Fault)
	}
	return m, err
}
