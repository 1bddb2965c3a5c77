package proc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
)

// maxArgument is the most bytes that Linux takes in one argument, or one entry of the environment.
const maxArgument = 128<<10 - 1

// CheckArguments predicts whether any Linux takes these arguments and entries of the environment.
func CheckArguments(texts []string) error {
	for _, text := range texts {
		if len(text) > maxArgument {
			return fmt.Errorf("an argument or a variable has %d bytes, and the kernel takes %d; pass it in `stdin` or a file", len(text), maxArgument)
		}
		if strings.ContainsRune(text, 0) {
			return errors.New("an argument holds a NUL character, which no program can be given")
		}
	}
	return nil
}

// CheckSize predicts whether this machine takes a command's arguments and environment together.
func (c Command) CheckSize() error {
	// The kernel allows a quarter of the stack, within these bounds, and counts a pointer for each text.
	const (
		pointer = 8
		least   = 128 << 10
		most    = 6 << 20
	)
	var stack syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_STACK, &stack); err != nil {
		return err
	}
	limit := int(max(least, min(stack.Cur/4, most)))
	size := 0
	for _, text := range slices.Concat(c.Argv, c.environment()) {
		size += len(text) + 1 + pointer
	}
	if size > limit {
		return fmt.Errorf("its arguments and environment have %d bytes, and the kernel takes %d; pass them in `stdin` or a file", size, limit)
	}
	return nil
}
