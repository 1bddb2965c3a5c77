// Package textlist decodes a field of a spec that takes one text or several.
package textlist

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// List is the value of such a field. It is always encoded as a list.
type List []string

// UnmarshalJSON reads either form.
func (l *List) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() != '"' {
		return json.Unmarshal(data, (*[]string)(l))
	}
	var text string
	if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	*l = List{text}
	return nil
}
