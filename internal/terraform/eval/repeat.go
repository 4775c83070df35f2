package eval

import (
	"fmt"
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"github.com/org/evolve-deploy/internal/contract"
)

// repetition is the instances of a resource or a module call. Where they cannot
// be known, one uncertain instance stands for them all.
type repetition struct {
	shape     shape
	frames    []instanceFrame
	uncertain bool
}

type shape int

const (
	single shape = iota
	counted
	keyed
)

type instanceFrame struct {
	frame
	key    string // under for_each
	suffix string // what the address ends in: [0], ["site"], or [*] when uncertain
}

const anyKey = "[*]"

// unknownRepetition has an unknown value. It stands in while a count or for_each, which may refer back to its own block, is evaluated.
var unknownRepetition = repetition{shape: keyed, uncertain: true}

func (s *scope) repeat(d *declaration) repetition {
	outer := frame{scope: s}
	var r repetition
	var unbuilt int // instances that are too many to build before refusing them
	if count := d.body.attribute("count"); count != nil {
		r, unbuilt = outer.count(outer.evaluate(count.Expr))
	} else if each := d.body.attribute("for_each"); each != nil {
		r = outer.forEach(outer.evaluate(each.Expr))
	} else {
		r = outer.enabled(d)
	}
	if s.root.instances += len(r.frames) + unbuilt; s.root.instances > maxInstances {
		s.root.fail(tooLarge(d.header, fmt.Sprintf("with %s the configuration has more than %d instances", d.name, maxInstances), "Check its count or for_each."))
		return repetition{shape: r.shape}
	}
	return r
}

// enabled reads OpenTofu's lifecycle { enabled = ... }.
func (f frame) enabled(d *declaration) repetition {
	var lifecycle body
	for _, block := range d.body.lifecycles() {
		lifecycle = append(lifecycle, block.Body)
	}
	enabled := Block{frame: f, body: lifecycle}.Attr("enabled")
	if enabled.Is("false") {
		return repetition{}
	}
	return repetition{frames: []instanceFrame{{frame: f}}, uncertain: enabled.Unknown()}
}

func (f frame) count(value cty.Value) (r repetition, unbuilt int) {
	at := func(index cty.Value, suffix string) instanceFrame {
		return instanceFrame{frame: f.with("count", cty.ObjectVal(map[string]cty.Value{"index": index})), suffix: suffix}
	}
	digits, _ := text(value)
	n, err := strconv.Atoi(digits)
	if err != nil || n < 0 {
		return repetition{counted, []instanceFrame{at(cty.UnknownVal(cty.Number), anyKey)}, true}, 0
	}
	if r.shape = counted; n > maxInstances {
		return r, maxInstances + 1
	}
	for i := range n {
		r.frames = append(r.frames, at(cty.NumberIntVal(int64(i)), "["+strconv.Itoa(i)+"]"))
	}
	return r, 0
}

func (f frame) forEach(value cty.Value) repetition {
	pairs, known := entries(value)
	if !known || len(pairs) == 1 && !pairs[0].key.IsWhollyKnown() {
		return repetition{keyed, []instanceFrame{{frame: f.with("each", unknownEntry.object()), suffix: anyKey}}, true}
	}
	r := repetition{shape: keyed}
	for _, pair := range pairs {
		key, _ := text(pair.key)
		r.frames = append(r.frames, instanceFrame{f.with("each", pair.object()), key, "[" + contract.Quote(key) + "]"})
	}
	return r
}

// entry is an element of a collection.
type entry struct{ key, value cty.Value }

var unknownEntry = entry{cty.UnknownVal(cty.String), unknownValue}

// object is the entry as `each` and an iterator show it.
func (e entry) object() cty.Value {
	return cty.ObjectVal(map[string]cty.Value{"key": e.key, "value": e.value})
}

// entries returns a collection's elements, if their number is known.
func entries(collection cty.Value) (pairs []entry, known bool) {
	collection, marks := collection.Unmark()
	switch {
	case !collection.IsKnown():
		return nil, false
	case collection.IsNull():
		return nil, true
	case !collection.CanIterateElements(), collection.Type().IsSetType() && !collection.IsWhollyKnown() && collection.LengthInt() > 1: // unknown elements may turn out equal
		return nil, false
	}
	for key, value := range collection.Elements() {
		if marks.Has(sensitive{}) {
			key, value = key.Mark(sensitive{}), value.Mark(sensitive{})
		}
		pairs = append(pairs, entry{key, value})
	}
	return pairs, true
}

// gather returns the instances' values as expressions see them: one value, a list or a map.
func (r repetition) gather(instance func(int) cty.Value) cty.Value {
	switch {
	case r.uncertain && r.shape != single:
		return unknownValue
	case r.shape == single && len(r.frames) == 0:
		return cty.NullVal(cty.DynamicPseudoType)
	case r.shape == single:
		return instance(0)
	case r.shape == counted:
		list := make([]cty.Value, len(r.frames))
		for i := range list {
			list[i] = instance(i)
		}
		return cty.TupleVal(list)
	}
	byKey := make(map[string]cty.Value, len(r.frames))
	for i, f := range r.frames {
		byKey[f.key] = instance(i)
	}
	return cty.ObjectVal(byKey)
}
