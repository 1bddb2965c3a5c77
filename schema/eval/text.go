package eval

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"

	"github.com/trueup-dev/trueup/schema/source"
	"github.com/trueup-dev/trueup/schema/value"
)

// This file holds the functions on text. A loop can feed one its own result, so each is bounded.

// textFunction gets the text of each argument.
type textFunction func(e *Evaluation, args []string) (any, error)

func onTexts(least, most int, f textFunction) Function {
	call := func(e *Evaluation, args []any) (any, error) {
		texts := make([]string, len(args))
		for i, arg := range args {
			var err error
			texts[i], err = value.Text(value.Native(arg))
			if err != nil {
				return nil, err
			}
		}
		if err := e.CountPass(args...); err != nil {
			return nil, err
		}
		return f(e, texts)
	}
	return Function{Least: least, Most: most, Piped: true, Call: call}
}

func textFilter(f func(string) string) Function {
	return onTexts(1, 1, func(_ *Evaluation, args []string) (any, error) { return f(args[0]), nil })
}

func textTest(f func(text, part string) bool) Function {
	return onTexts(2, 2, func(_ *Evaluation, args []string) (any, error) { return f(args[0], args[1]), nil })
}

// trimming is a function that takes a text off one end, by default a space.
func trimming(f func(text, part string) string) Function {
	return onTexts(1, 2, func(_ *Evaluation, args []string) (any, error) {
		if len(args) == 1 {
			return f(args[0], " "), nil
		}
		return f(args[0], args[1]), nil
	})
}

// trim is trim(text) for white space, or trim(text, characters).
func trim(_ *Evaluation, args []string) (any, error) {
	if len(args) == 1 {
		return strings.TrimSpace(args[0]), nil
	}
	return strings.Trim(args[0], args[1]), nil
}

// optionalCount reads the argument that limits how often something is done. Without it there is no limit.
func optionalCount(args []string, i int) (int, error) {
	if i >= len(args) {
		return -1, nil
	}
	return wholeNumber(args[i])
}

func wholeNumber(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, fmt.Errorf("expected a whole number, not %s", value.Describe(text))
	}
	return n, nil
}

// split is split(text, separator), with the most parts as an optional third.
func split(e *Evaluation, args []string) (any, error) {
	text, separator := args[0], args[1]
	most, err := optionalCount(args, 2)
	if err != nil {
		return nil, err
	}
	cuts := strings.Count(text, separator)
	if err := e.exert(effort{bytes: 2 * source.ValueWeight * cuts}); err != nil {
		return nil, err
	}
	return value.Native(strings.SplitN(text, separator, most)), nil
}

// replace is replace(text, old, new), with the most times as an optional fourth.
func replace(_ *Evaluation, args []string) (any, error) {
	most, err := optionalCount(args, 3)
	if err != nil {
		return nil, err
	}
	return replaceWithin(args[0], args[1], args[2], most)
}

func replaceWithin(text, old, replacement string, most int) (string, error) {
	times := strings.Count(text, old)
	if most >= 0 {
		times = min(times, most)
	}
	growth := times * (len(replacement) - len(old))
	if len(text)+growth > source.MaxBytes {
		return "", ErrTooLarge
	}
	return strings.Replace(text, old, replacement, most), nil
}

// indentAfter is a function of a text and a width, whose result starts with prefix.
func indentAfter(prefix string) textFunction {
	const widest = 1000
	return func(_ *Evaluation, args []string) (any, error) {
		width, err := wholeNumber(args[1])
		if err != nil {
			return nil, err
		}
		if width < 0 || width > widest {
			return nil, fmt.Errorf("cannot indent by %d", width)
		}
		pad := strings.Repeat(" ", width)
		text, err := replaceWithin(args[0], "\n", "\n"+pad, -1)
		return prefix + pad + text, err
	}
}

// join is join(list), or join(list, separator).
func join(e *Evaluation, args []any) (any, error) {
	items, err := value.List(args[0])
	if err != nil {
		return nil, err
	}
	separator := ""
	if len(args) > 1 {
		separator, err = value.Text(args[1])
	}
	if err != nil {
		return nil, err
	}
	return e.join(items, separator)
}

func (e *Evaluation) join(items []any, separator string) (string, error) {
	parts := make([]string, len(items))
	size := 0
	for i, item := range items {
		part, err := value.Text(e.part(value.Native(item)))
		if err != nil {
			return "", err
		}
		parts[i] = part
		size += len(part) + len(separator)
		if size > source.MaxBytes {
			return "", ErrTooLarge
		}
	}
	return strings.Join(parts, separator), e.CountPass(items)
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func base64Text(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func sha256Text(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
