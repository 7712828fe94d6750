package registry

import (
	"errors"
	"strings"
	"testing"
)

func TestQuery(t *testing.T) {
	labels := map[string]string{"a": "1", "x.io/b": "2", "empty": ""}
	for text, want := range map[string]bool{
		"": true, "a=1": true, "a==1": true, " a = 1 , x.io/b != 3": true, "c!=1": true, "empty=": true,
		"a=2": false, "a!=1": false, "a=1,x.io/b=1": false, "c=": false, "a=1,a=2": false,
	} {
		if got := must(ParseQuery(text)).matches(labels); got != want {
			t.Errorf("%q matches: %v", text, got)
		}
	}
	for _, text := range []string{"a", "=1", "a=1,", "a===1", "a!==1", "a in (1)", "a=1;b=2", "!=1"} {
		if _, err := ParseQuery(text); !errors.Is(err, ErrInvalid) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func FuzzParseQuery(f *testing.F) {
	for _, seed := range []string{"", "k=v", "k==v", "k!=v", "a=1, b!=2", "a!==", ",", "a=\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		query, err := ParseQuery(text)
		if err != nil {
			rig{t: t}.is(err, ErrInvalid)
			return
		}
		var written []string
		for _, term := range query.terms {
			written = append(written, term.String())
		}
		// Nothing but spaces and a doubled sign may be dropped.
		equal(t, strings.Join(written, ","), strings.ReplaceAll(strings.Join(strings.Fields(text), ""), "==", "="))
	})
}
