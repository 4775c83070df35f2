package terraform

import (
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/org/evolve-deploy/internal/terraform/eval"
)

// plannedInventory indexes the resources in plans: as they run, or as they will if they do not exist yet.
func plannedInventory(paths []string) (*inventory, error) {
	inv, types := newInventory(), inventoryTypes()
	for _, path := range paths {
		plan, err := readPlan(path)
		if err != nil {
			return nil, err
		}
		root := &eval.Root{Dir: path}
		for _, planned := range plan.Changes {
			if planned.Mode == tfjson.DataResourceMode || planned.Deposed != "" || !slices.Contains(types, planned.Type) {
				continue
			}
			c, err := planned.decode()
			if err != nil {
				return nil, err
			}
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
