package terraform

import (
	"slices"

	"github.com/org/evolve-deploy/internal/contract"
	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// inventory indexes the resources that concern a release, across all root modules.
type inventory struct {
	unread    []eval.Unread
	byType    map[string][]*resource
	byName    map[string][]*resource     // by nameKey
	unnamed   map[string][]*resource     // by type: those whose name is unknown
	byAddress map[string][]*resource     // by the address without its keys
	byPlace   map[eval.Place][]*resource // the instances of each declaration
	byOrigin  map[*eval.Resource]*resource
	byLink    map[*link]map[referent][]*resource // filled as each link is first followed
}

type resource struct {
	*eval.Resource
	root     *eval.Root
	declares string // its type, and for an azapi_resource what that declares
	name     eval.Value
}

// String names a resource in a message.
func (r *resource) String() string { return r.Address + " (" + r.Place.String() + ")" }

func (r *resource) header() contract.Resource { return contract.Resource{Type: r.Type, Label: r.Label} }

func newInventory() *inventory {
	return &inventory{
		byType: map[string][]*resource{}, byName: map[string][]*resource{}, unnamed: map[string][]*resource{},
		byAddress: map[string][]*resource{}, byPlace: map[eval.Place][]*resource{}, byOrigin: map[*eval.Resource]*resource{}, byLink: map[*link]map[referent][]*resource{},
	}
}

func inventoryTypes() []string {
	types := slices.Concat(resourceTypes(), []string{azureAPIUpdate, azureAPIAction}, unreleasable)
	for _, k := range kinds {
		types = slices.Concat(types, k.uncovered, k.related)
	}
	return types
}

func loadInventory(dirs []string, inputs eval.Inputs) (*inventory, error) {
	roots, err := loadRoots(dirs, inputs)
	if err != nil {
		return nil, err
	}
	inv, types := newInventory(), inventoryTypes()
	for _, root := range roots {
		declared, err := root.Resources(types...)
		if err != nil {
			return nil, err
		}
		for _, d := range declared {
			inv.add(root, d)
		}
		inv.unread = append(inv.unread, root.Unread...)
	}
	return inv, nil
}

// plannedInventory indexes the resources in plans: as they run, or as they will if they do not exist yet.
func plannedInventory(paths []string) (*inventory, error) {
	inv, types := newInventory(), inventoryTypes()
	for _, path := range paths {
		plan, err := readPlan(path)
		if err != nil {
			return nil, err
		}
		changes, err := decodeAll(plan.Changes, types)
		if err != nil {
			return nil, err
		}
		root := &eval.Root{Dir: path}
		for _, c := range changes {
			if now := c.current(); !c.actions.Delete() && !c.actions.Forget() {
				address := parseAddress(c.Address)
				if len(address) > 0 {
					inv.add(root, eval.Planned(path, c.Address, c.Type, address[len(address)-1].name, now.value, now.sensitivity, now.unknowns))
				}
			}
		}
	}
	return inv, nil
}

func (inv *inventory) add(root *eval.Root, declared *eval.Resource) {
	r := &resource{Resource: declared, root: root, declares: declaredBy(declared), name: declared.Attr(nameArgument(declared.Type))}
	address := parseAddress(r.Address).withoutKeys()
	inv.byType[r.declares] = append(inv.byType[r.declares], r)
	inv.byAddress[address] = append(inv.byAddress[address], r)
	inv.byPlace[r.Place] = append(inv.byPlace[r.Place], r)
	inv.byOrigin[r.Resource] = r
	if name, ok := r.name.Text(); ok {
		inv.byName[nameKey(r.declares, name)] = append(inv.byName[nameKey(r.declares, name)], r)
	} else if r.name.Unknown() {
		inv.unnamed[r.declares] = append(inv.unnamed[r.declares], r)
	}
}

func (inv *inventory) ofType(types ...string) (all []*resource) {
	for _, t := range types {
		all = append(all, inv.byType[t]...)
	}
	return all
}

func (inv *inventory) named(name string, types ...string) (all []*resource) {
	for _, t := range types {
		all = append(all, inv.byName[nameKey(t, name)]...)
	}
	return all
}

// possiblyNamed returns the resources whose unknown name may turn out to be name.
func (inv *inventory) possiblyNamed(name string, types ...string) (all []*resource) {
	for _, t := range types {
		all = append(all, filter(inv.unnamed[t], func(r *resource) bool { return r.name.CouldBe(name) })...)
	}
	return all
}

// link is how resources of some types refer to others.
type link struct {
	from []string
	to   func(*inventory, *resource) []referent
}

// referent is what a resource refers to: a name, or else a resource. It is zero if that is unknown.
type referent struct {
	name   string
	origin *eval.Resource
}

// linked returns the resources whose link leads to a referent.
func (inv *inventory) linked(l *link, to referent) []*resource {
	if inv.byLink[l] == nil {
		inv.byLink[l] = map[referent][]*resource{}
		for _, r := range inv.ofType(l.from...) {
			for _, key := range l.to(inv, r) {
				inv.byLink[l][key] = append(inv.byLink[l][key], r)
			}
		}
	}
	return slices.Clip(inv.byLink[l][to])
}
