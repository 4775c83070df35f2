package eval

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Place is a line of a file.
type Place struct {
	File string
	Line int
}

func placeOf(r hcl.Range) Place { return Place{r.Filename, r.Start.Line} }

func (p Place) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// JSON reports whether the file is in HCL's JSON form.
func (p Place) JSON() bool { return strings.HasSuffix(p.File, ".json") }

// Block is a resource's body or a block within it. The zero Block is an absent one.
type Block struct {
	Place Place
	// UnknownCount marks a dynamic block whose for_each is unknown. It is listed once,
	// and stands for any number of blocks.
	UnknownCount bool
	// Dynamic says that its expressions may use an iterator.
	Dynamic bool

	frame
	body body
	// object is set in place of body where a value stands for the block, as in a plan.
	object *Value
}

// Present is false for a block that is not declared.
func (b Block) Present() bool { return b.body != nil || b.object != nil }

// Certain reports whether the block is there, whatever the unknown values turn out to be.
func (b Block) Certain() bool { return b.Present() && !b.UnknownCount }

// Attr evaluates an argument. An absent one has the block's place.
func (b Block) Attr(name string) Value {
	if b.object != nil {
		return b.object.Field(name)
	}
	attribute := b.body.attribute(name)
	if attribute == nil {
		return Value{Place: b.Place}
	}
	return Value{
		Place: placeOf(attribute.NameRange), value: b.evaluate(attribute.Expr),
		expression: attribute.Expr, source: b.scope.module.sources[attribute.Range.Filename],
	}
}

// Blocks returns the blocks at a path, with dynamic ones expanded. Each step but
// the last goes into the first block of its type. An argument that holds objects,
// such as an azapi_resource's body, reads like blocks.
func (b Block) Blocks(path ...string) []Block {
	if len(path) > 1 {
		return b.First(path[0]).Blocks(path[1:]...)
	}
	var blocks []Block
	for _, block := range b.body.blocks(path[0]) {
		if block.Type == "dynamic" {
			blocks = append(blocks, b.expand(block)...)
		} else {
			blocks = append(blocks, Block{Place: placeOf(block.DefRange), frame: b.frame, body: body{block.Body}})
		}
	}
	if len(blocks) == 0 && (b.object != nil || !b.Place.JSON()) {
		return b.Attr(path[0]).blocks()
	}
	return blocks
}

func (v Value) blocks() (blocks []Block) {
	if v.IsText() {
		v = v.Decoded()
	}
	switch kind := v.value.Type(); {
	case v.Absent():
	case kind.IsObjectType() || kind.IsMapType() || v.Unknown():
		return []Block{{Place: v.Place, UnknownCount: v.Unknown(), object: &v}}
	default:
		elements, _ := v.Entries()
		for _, element := range elements {
			blocks = append(blocks, Block{Place: v.Place, object: &element.Value})
		}
	}
	return blocks
}

// First returns the first of Blocks, or an absent block at b's place.
func (b Block) First(path ...string) Block {
	if blocks := b.Blocks(path...); len(blocks) > 0 {
		return blocks[0]
	}
	return Block{Place: b.Place}
}

func (b Block) expand(dynamic *hcl.Block) []Block {
	spec := body{dynamic.Body}
	iterator := cmp.Or(hcl.ExprAsKeyword(spec.expression("iterator")), dynamic.Labels[0])
	contents := spec.blocks("content")
	if len(contents) == 0 {
		return nil
	}
	pairs, known := entries(b.evaluate(spec.expression("for_each")))
	if !known {
		pairs = append(pairs, unknownEntry)
	}
	if !b.scope.root.budget.charge(len(pairs) * 8 * elementSize) { // a block has its own symbols
		return nil
	}
	blocks := make([]Block, len(pairs))
	for i, pair := range pairs {
		blocks[i] = Block{Place: placeOf(contents[0].DefRange), UnknownCount: !known, Dynamic: true, frame: b.with(iterator, pair.object()), body: body{contents[0].Body}}
	}
	return blocks
}

// body is a block's content without a schema: the block as declared, then each override of it.
type body []hcl.Body

func (b body) attribute(name string) *hcl.Attribute {
	schema := &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}}
	for _, layer := range slices.Backward(b) {
		if content, _, _ := layer.PartialContent(schema); content.Attributes[name] != nil {
			return content.Attributes[name]
		}
	}
	return nil
}

// expression returns an attribute's expression. That of an absent one is null.
func (b body) expression(name string) hcl.Expression {
	if attribute := b.attribute(name); attribute != nil {
		return attribute.Expr
	}
	return hcl.StaticExpr(cty.NullVal(cty.DynamicPseudoType), hcl.Range{})
}

func (b body) attributes() hcl.Attributes {
	all := hcl.Attributes{}
	for _, layer := range b {
		attributes, _ := layer.JustAttributes() // nested blocks are an error here, but the attributes are still returned
		maps.Copy(all, attributes)
	}
	return all
}

// blocks returns the nested blocks of one type, dynamic ones too, in order. An
// override that has any replaces them all.
func (b body) blocks(kind string) []*hcl.Block {
	schema := &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: kind}, {Type: "dynamic", LabelNames: []string{"type"}}}}
	for _, layer := range slices.Backward(b) {
		content, _, _ := layer.PartialContent(schema)
		blocks := slices.DeleteFunc(content.Blocks, func(block *hcl.Block) bool {
			return block.Type == "dynamic" && block.Labels[0] != kind
		})
		if len(blocks) > 0 {
			return blocks
		}
	}
	return nil
}

// lifecycles returns the lifecycle block of each layer: overrides merge these
// argument by argument.
func (b body) lifecycles() (blocks []*hcl.Block) {
	for _, layer := range b {
		blocks = append(blocks, body{layer}.blocks("lifecycle")...)
	}
	return blocks
}
