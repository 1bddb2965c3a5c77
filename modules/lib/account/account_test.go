package account

import "testing"

func TestEntryMayEndAfterItsGroup(t *testing.T) {
	table := map[string][]string{}
	index(table, []byte("short:x:7:8\n"))
	directory := &Directory{tables: map[string]map[string][]string{"passwd": table}}
	user, err := directory.User(t.Context(), "short")
	if err != nil || user == nil || *user != (User{Name: "short", UID: 7, GID: 8}) {
		t.Errorf("got %v, %v", user, err)
	}
}
