package services

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"

	"podagent/agent/internal/events"
	"podagent/internal/host/statefile"
)

// A new member is added to the fixture. One that is released is never changed or taken out.
// The members of a declared object are the store's, whose own fixtures have them all.
func TestEveryStoredMemberIsKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), stateFile)
	stored, err := os.ReadFile("testdata/book1.json")
	if err := errors.Join(err, statefile.Save(path, 1, json.RawMessage(stored))); err != nil {
		t.Fatal(err)
	}
	book, err := loadAddressBook(path, events.NewRecorder("node", func() {}).Node())
	if err != nil {
		t.Fatal(err)
	}
	book.remember("default/web", book.Declared["default/web"])
	book.rememberOthers(book.Others)
	written, err := json.Marshal(book)
	var want, got any
	if err := errors.Join(err, json.Unmarshal(stored, &want), json.Unmarshal(written, &got)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("it is not written back as it was read:\n%s", diff)
	}
	for _, value := range []any{book, book.Served["default/web"], book.Published["default/web"]} {
		for field, member := range reflect.ValueOf(value).Fields() {
			if field.IsExported() && member.IsZero() {
				t.Errorf("the fixture never sets %T.%s", value, field.Name)
			}
		}
	}
}
