package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// plain gives a node the form that encoding/json decodes to, with every scalar as text.
func plain(node *Node) any {
	switch node.Kind {
	case Scalar:
		return node.Text
	case List:
		items := []any{}
		for _, item := range node.Items {
			items = append(items, plain(item))
		}
		return items
	case Map:
		members := map[string]any{}
		for _, field := range node.Fields {
			members[field.Key] = plain(field.Value)
		}
		return members
	}
	return nil
}

func FuzzJSONAgreesWithTheLibrary(f *testing.F) {
	f.Add(`{"a":[1,-2.5e3,true,null,"\ud83d\ude00\/"],` + "\r\n" + `"b":{"":{}},"a":[]}`)
	f.Add("[\n\"---\", \"#\"\n]")
	f.Fuzz(func(t *testing.T, text string) {
		text = `{"value":` + text + `}`
		// The brackets and the length keep it below the reader's limits.
		if !json.Valid([]byte(text)) || !utf8.ValidString(text) || strings.Count(text, "[")+strings.Count(text, "{") > 20 || len(text) > 4096 {
			return
		}
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		var want any
		if err := decoder.Decode(&want); err != nil {
			t.Fatal(err)
		}
		var got []any
		for node, err := range Read([]byte(text)) {
			if err != nil {
				t.Fatalf("valid JSON is refused: %s", err.Message)
			}
			got = append(got, plain(node))
		}
		if len(got) != 1 || fmt.Sprint(got[0]) != fmt.Sprint(want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func FuzzYAMLKeepsText(f *testing.F) {
	for _, text := range []string{"plain", "a\n---\nb\n...\n", "# no comment", " 010\t", "%YAML 1.1\n", "{a", "a\r\nb\u2028"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		written, err := yaml.Marshal(map[string]string{"key": text})
		var library map[string]string
		if err != nil || !utf8.ValidString(text) || len(text) > 4096 || yaml.Unmarshal(written, &library) != nil {
			return
		}
		var got []any
		for node, err := range Read(slices.Concat(written, []byte("---\n"), written)) {
			if err != nil {
				t.Fatalf("%q is refused: %s", written, err.Message)
			}
			got = append(got, plain(node))
		}
		want := map[string]any{"key": library["key"]}
		if !reflect.DeepEqual(got, []any{want, want}) {
			t.Fatalf("%q reads as %q, want %q twice", written, got, want)
		}
	})
}

func FuzzPositionsAreInTheFile(f *testing.F) {
	f.Add("a: &a [b, {c: d}]\n---\n- <<: {e: f}\n- |\n  g\n...\n{\"h\":\n1}\n--- [\n")
	f.Fuzz(func(t *testing.T, data string) {
		text, _ := plainText([]byte(data))
		last := max(bytes.Count(text, newline), strings.Count(data, "\n")+strings.Count(data, "\r")) + 1
		// YAML also ends a line at these.
		for _, end := range []string{"\u0085", "\u2028", "\u2029"} {
			last += bytes.Count(text, []byte(end))
		}
		for node, err := range Read([]byte(data)) {
			switch {
			case err != nil && (err.Line < 0 || err.Line > last || err.Message == ""):
				t.Fatalf("the error %q is on line %d of %d", err.Message, err.Line, last)
			case err == nil && (node.Line < 1 || node.Line > last):
				t.Fatalf("a document is on line %d of %d", node.Line, last)
			}
		}
	})
}

// blanks counts the values of maps that were left blank.
func blanks(node *Node) (count int) {
	for _, item := range node.Items {
		count += blanks(item)
	}
	for _, field := range node.Fields {
		if count += blanks(field.Value); field.Value.Blank() {
			count++
		}
	}
	return count
}

func FuzzWrittenNodesReadTheSame(f *testing.F) {
	f.Add("a:\nb: ~\nc: [0644, 1.10, yes, '', \"\\x7f\\u0085\\U0001F600<\"]\nd: {e: , '<<': f, g: }\nh:\n-\n")
	f.Fuzz(func(t *testing.T, text string) {
		// YAML has a bound on the length of a key, and a tag can make any text unquoted.
		if len(text) > 250 || strings.Contains(text, "!") {
			return
		}
		for node, err := range Read([]byte(text)) {
			if err != nil {
				return
			}
			list := &Node{Kind: List, Items: []*Node{node}}
			for written, wantBlanks := range map[string]int{string(list.AppendJSON(nil)): 0, string(list.AppendYAML(nil)): blanks(node)} {
				for back, err := range Read([]byte(written)) {
					if err != nil && !err.fatal || err == nil && (!reflect.DeepEqual(plain(back), plain(list)) || blanks(back) != wantBlanks) {
						t.Fatalf("%q is written as %q, which reads otherwise (%v)", text, written, err)
					}
				}
			}
		}
	})
}
