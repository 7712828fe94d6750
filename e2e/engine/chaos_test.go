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
	"sync"
	"syscall"
	"testing"
	"time"

	"podagent/internal/testkit/nettrace"
	"podagent/internal/testkit/node"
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
}

func (c *chaos) anyServer() string {
	names := slices.Sorted(maps.Keys(c.servers))
	return names[c.random.IntN(len(names))]
}

// anySandbox names a pod that has one.
func (c *chaos) anySandbox() string {
	if c.random.IntN(4) == 0 {
		return netd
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
	c.amidEdit(liveRestore, func() { c.restartEngine(signal, func() {}) })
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
		"reboot":                            func() { c.amidEdit(false, c.reboot) },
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
		"network: all removed":              c.removeNetwork,
		"network: table deleted":            c.deleteTable,
		"network: iptables flushed":         c.flushFirewall,
		"network: link deleted":             func() { c.deleteLink(c.anyServer()) },
		"netd: kill":                        func() { c.meddle(netd, netd, "kill") },
		"system prune -a":                   c.prune,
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
	survived map[string]int
	count    int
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
		t.Log(report)
	})
	for first := 0; first < total; first += faultsPerEngine {
		t.Run(fmt.Sprint("engine ", first/faultsPerEngine+1), func(t *testing.T) {
			c := &chaos{rig: newRig(t, true, "-sync_frequency=1s"), random: rand.New(rand.NewPCG(uint64(seed), uint64(first))), editions: 1}
			c.populate()
			tables := c.kernel().Traces().Tables
			c.strike(min(faultsPerEngine, total-first), sum)
			c.step("nothing has leaked", func() { c.expectNoLeak(tables) })
		})
	}
}

func (c *chaos) strike(times int, sum *tally) {
	faults := c.faults()
	kinds := slices.Sorted(maps.Keys(faults))
	for i := range times {
		kind := kinds[c.random.IntN(len(kinds))]
		c.step(fmt.Sprint(i+1, " ", kind), func() {
			c.reviveForeign()
			faults[kind]()
		})
		sum.Lock()
		sum.survived[kind]++
		sum.count++
		sum.Unlock()
	}
}

// expectNoLeak goes back to as many pods as the tables were of, and then to none.
func (c *chaos) expectNoLeak(tables map[string]nettrace.Table) {
	c.survives(nil, func() {
		if len(c.servers) == 1 {
			c.Post(c.server("b", 1))
		}
		for len(c.servers) > 2 {
			last := slices.Max(slices.Collect(maps.Keys(c.servers)))
			c.Call(http.StatusOK, "DELETE", "/pods/default/"+last, "")
			delete(c.servers, last)
		}
	})
	if now := c.kernel().Traces().Tables; !maps.Equal(now, tables) {
		c.Errorf("for two pods, the tables were %+v and are %+v", tables, now)
	}
	c.Stop()
	c.onMachine(node.Binary(), append([]string{"reset"}, c.Arguments()...)...)
	if traces, ports, left := c.kernel().Traces(), c.kernel().Listening(), c.owned(); !traces.Empty() || len(ports)+len(left) > 0 {
		c.Errorf("a reset leaves %+v, the ports %v and the containers %v", traces, ports, left)
	}
	c.expectForeignUntouched()
}
