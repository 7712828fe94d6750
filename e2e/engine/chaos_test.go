//go:build e2e

package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	faultsVariable, defaultFaults = "PODAGENT_CHAOS_FAULTS", 8
	seedVariable, defaultSeed     = "PODAGENT_CHAOS_SEED", 1
	// faultsPerEngine spreads a long run over engines, since each mostly waits.
	faultsPerEngine = 50
)

func number(t *testing.T, variable string, otherwise int) int {
	text := os.Getenv(variable)
	if text == "" {
		return otherwise
	}
	value, err := strconv.Atoi(text)
	if err != nil || value < 1 {
		t.Fatalf("%s is %q; set it to a whole number above 0", variable, text)
	}
	return value
}

// chaos picks faults and their victims. Each fault ends with the machine converged.
type chaos struct {
	*rig
	random   *rand.Rand
	editions int
	// portLeaks counts the faults that only a second restart of the engine mended.
	portLeaks int
}

func (c *chaos) anyServer() string {
	names := slices.Sorted(maps.Keys(c.servers))
	return names[c.random.IntN(len(names))]
}

// anySandbox names a pod that has one.
func (c *chaos) anySandbox() string {
	if c.random.IntN(4) == 0 {
		return gateway
	}
	return c.anyServer()
}

// edit returns a change to one pod: the file of a, or a post of another, which may add or delete it.
func (c *chaos) edit() (pod string, change func()) {
	c.editions++
	pod = string(rune('a' + c.random.IntN(4)))
	switch {
	case pod == "a":
		return pod, func() { c.WriteFile("a.yaml", c.server(pod, c.editions)) }
	case c.random.IntN(2) == 0 && c.servers[pod] != 0:
		return pod, func() {
			c.Call(http.StatusOK, "DELETE", "/pods/default/"+pod, "")
			delete(c.servers, pod)
		}
	}
	return pod, func() { c.Post(c.server(pod, c.editions)) }
}

// amidEdit lets a fault strike at a random moment of the work on an edit.
func (c *chaos) amidEdit(othersSurvive bool, fault func()) {
	pod, change := c.edit()
	var untouched []string
	if othersSurvive {
		untouched = c.runningIDs(pod)
	}
	c.survives(untouched, func() {
		change()
		time.Sleep(time.Duration(c.random.IntN(800)) * time.Millisecond)
		fault()
	})
}

// engineDown first gives the engine the wanted setting, which takes a restart of its own.
func (c *chaos) engineDown(liveRestore bool, signal syscall.Signal) {
	if c.engine.LiveRestore != liveRestore {
		c.survives(nil, func() {
			c.engine.Stop(syscall.SIGTERM)
			c.engine.LiveRestore = liveRestore
			c.Must(c.engine.Start())
			c.foreignDied()
		})
		c.reviveForeign()
	}
	c.engineDies(liveRestore, func() { c.restartEngine(signal, func() {}) })
}

func (c *chaos) engineDies(othersSurvive bool, fault func()) {
	c.amidEdit(othersSurvive, func() {
		fault()
		if c.enginePortLeaked() {
			c.portLeaks++
			c.restartEngine(syscall.SIGTERM, func() {})
		}
	})
}

// enginePortLeaked finds a port that the engine holds for no container, as it can
// after dying in the start of one. Nothing else listens in its namespace.
func (c *chaos) enginePortLeaked() (leaked bool) {
	c.Eventually("the pods are back, or say that a port is held", func() bool {
		leaked = strings.Contains(c.Get("/pods"), "held by a process")
		return leaked || c.amissInEngine() == ""
	})
	return leaked
}

func (c *chaos) freezeEngine() {
	c.Must(c.engine.Signal(syscall.SIGSTOP))
	c.awaitHealth(http.StatusServiceUnavailable, "runtime")
	c.Must(c.engine.Signal(syscall.SIGCONT))
}

func (c *chaos) faults() map[string]func() {
	return map[string]func(){
		"edit":                              func() { c.amidEdit(true, func() {}) },
		"agent: kill -9":                    func() { c.amidEdit(true, func() { c.Kill(); c.Start() }) },
		"reboot":                            func() { c.engineDies(false, c.reboot) },
		"engine: restart":                   func() { c.engineDown(false, syscall.SIGTERM) },
		"engine: kill -9":                   func() { c.engineDown(false, syscall.SIGKILL) },
		"engine: restart with live-restore": func() { c.engineDown(true, syscall.SIGTERM) },
		"engine: kill -9 with live-restore": func() { c.engineDown(true, syscall.SIGKILL) },
		"engine: SIGSTOP":                   func() { c.amidEdit(true, c.freezeEngine) },
		"engine: no events":                 func() { c.killUnheard(c.anyServer()) },
		"container: kill":                   func() { c.meddle(c.anyServer(), "c", "kill") },
		"container: rm -f":                  func() { c.meddle(c.anyServer(), "c", "rm", "--force") },
		"container: pause":                  func() { c.pause(c.anyServer(), "c") },
		"sandbox: kill":                     func() { c.meddle(c.anySandbox(), sandbox, "kill") },
		"sandbox: rm -f":                    func() { c.meddle(c.anySandbox(), sandbox, "rm", "--force") },
		"sandbox: pause":                    func() { c.pause(c.anySandbox(), sandbox) },
		"sandbox: rmi -f":                   func() { c.removeSandboxImage(c.anySandbox()) },
		"network: rm":                       func() { c.survives(nil, c.removeNetwork) },
		"system prune -a":                   c.prune,
		"network: disconnect": func() {
			pod := c.anySandbox()
			c.survives(c.runningIDs(pod), func() { c.disconnect(pod) })
		},
		"system prune -a with all dead": func() {
			c.survives(nil, func() {
				c.wipe()
				c.Must(c.engine.LoadDemo(image, "serve"))
			})
		},
	}
}

// tally sums what the engines of a run survived.
type tally struct {
	sync.Mutex
	survived         map[string]int
	count, portLeaks int
}

func TestChaos(t *testing.T) {
	t.Parallel()
	total, seed := number(t, faultsVariable, defaultFaults), number(t, seedVariable, defaultSeed)
	sum := &tally{survived: map[string]int{}}
	t.Cleanup(func() {
		report := fmt.Sprintf("%d of %d faults survived on Docker with %s=%d", sum.count, total, seedVariable, seed)
		for _, kind := range slices.Sorted(maps.Keys(sum.survived)) {
			report += fmt.Sprintf("\n%5d  %s", sum.survived[kind], kind)
		}
		t.Logf("%s\n%d of them needed a second restart of the engine, which had leaked a port", report, sum.portLeaks)
	})
	for first := 0; first < total; first += faultsPerEngine {
		t.Run(fmt.Sprint("engine ", first/faultsPerEngine+1), func(t *testing.T) {
			c := &chaos{rig: newRig(t, true, "-sync_frequency=1s"), random: rand.New(rand.NewPCG(uint64(seed), uint64(first))), editions: 1}
			c.populate()
			c.strike(min(faultsPerEngine, total-first), sum)
		})
	}
}

func (c *chaos) strike(times int, sum *tally) {
	faults := c.faults()
	kinds := slices.Sorted(maps.Keys(faults))
	for i := range times {
		kind := kinds[c.random.IntN(len(kinds))]
		c.portLeaks = 0
		c.step(fmt.Sprint(i+1, " ", kind), func() {
			c.reviveForeign()
			faults[kind]()
		})
		sum.Lock()
		sum.survived[kind]++
		sum.count, sum.portLeaks = sum.count+1, sum.portLeaks+c.portLeaks
		sum.Unlock()
	}
}
