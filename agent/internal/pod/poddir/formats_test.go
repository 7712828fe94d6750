package poddir

import (
	"testing"

	"podagent/internal/testkit/fixture"
)

// A new member is added to the fixture. One that is released is never changed or taken out.
func TestEveryStoredMemberIsKept(t *testing.T) { fixture.Check[Record](t, "testdata/record1.json") }
