//go:build ignore

// Answers each {"name", "text"} line on stdin with one line of JSON: what go/ast sees in that text,
// or null if it doesn't parse. bench/edit_parsers.py describes the fields.
package main

import (
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"strconv"
	"strings"
)

type place struct {
	Path   []string `json:"path"`
	Family string   `json:"family"`
	Group  string   `json:"group"`
	Start  int      `json:"start"`
	Line   int      `json:"line"`
	End    int      `json:"end"`
	Body   []int    `json:"body"`
}

type reading struct {
	Places   []place    `json:"places,omitempty"`
	Blocks   [][][2]int `json:"blocks,omitempty"`
	Fixed    []int      `json:"fixed,omitempty"`
	Comments []int      `json:"comments,omitempty"`
	Strings  []string   `json:"strings,omitempty"`
	Names    []string   `json:"names,omitempty"`
	Shape    string     `json:"shape"`

	text string
	file *token.File
}

func (r *reading) line(at token.Pos) int { return r.file.PositionFor(at, false).Line }

func (r *reading) hasOwnLines(node ast.Node) bool {
	before := r.text[:r.file.Offset(node.Pos())]
	before = before[strings.LastIndex(before, "\n")+1:]
	after, _, _ := strings.Cut(r.text[r.file.Offset(node.End()):], "\n")
	after, _, _ = strings.Cut(after, "//")
	return strings.TrimSpace(before+after) == ""
}

// The statements' lines, or nil if one of them shares a line or belongs to a switch.
func (r *reading) spans(statements []ast.Stmt) (spans [][2]int) {
	for _, each := range statements {
		switch each.(type) {
		case *ast.CaseClause, *ast.CommClause, *ast.LabeledStmt:
			return nil
		}
		if !r.hasOwnLines(each) {
			return nil
		}
		spans = append(spans, [2]int{r.line(each.Pos()), r.line(each.End())})
	}
	return spans
}

func (r *reading) addPlace(node ast.Node, path []string, family, group string, body [][2]int) {
	first := r.line(node.Pos())
	found := place{path, family, group, first, first, r.line(node.End()), nil}
	if !r.hasOwnLines(node) {
		found.Family = ""
	}
	if body != nil {
		found.Body = []int{body[0][0], body[len(body)-1][1]}
	}
	r.Places = append(r.Places, found)
}

func (r *reading) addFunction(function *ast.FuncDecl) {
	path := []string{function.Name.Name}
	if function.Recv != nil && len(function.Recv.List) == 1 {
		ast.Inspect(function.Recv.List[0].Type, func(node ast.Node) bool {
			if name, is := node.(*ast.Ident); is && len(path) == 1 {
				path = []string{name.Name, path[0]}
			}
			return true
		})
	}
	var body [][2]int
	if function.Body != nil {
		body = r.spans(function.Body.List)
	}
	r.addPlace(function, path, "declaration", "file", body)
}

// A constant with no value repeats the one above, so no member of its group stands alone.
func repeatsValues(declaration *ast.GenDecl) bool {
	for _, spec := range declaration.Specs {
		value, is := spec.(*ast.ValueSpec)
		if is && declaration.Tok == token.CONST && len(value.Values) == 0 {
			return true
		}
	}
	return false
}

func (r *reading) addSpecs(declaration *ast.GenDecl) {
	for _, spec := range declaration.Specs {
		var names []*ast.Ident
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			names = []*ast.Ident{spec.Name}
		case *ast.ValueSpec:
			names = spec.Names
		}
		node, family, group := ast.Node(declaration), "declaration", "file"
		if declaration.Lparen.IsValid() {
			group = fmt.Sprint("member of ", declaration.Pos())
			node, family = spec, group
		}
		if len(names) > 1 || repeatsValues(declaration) {
			family = ""
		}
		for _, name := range names {
			r.addPlace(node, []string{name.Name}, family, group, nil)
		}
	}
}

func (r *reading) note(node ast.Node) {
	var statements []ast.Stmt
	switch node := node.(type) {
	case *ast.Ident:
		r.Names = append(r.Names, node.Name)
	case *ast.BasicLit:
		if value, err := strconv.Unquote(node.Value); err == nil {
			r.Strings = append(r.Strings, value)
		}
		for line := r.line(node.Pos()) + 1; line <= r.line(node.End()); line++ {
			r.Fixed = append(r.Fixed, line)
		}
	case *ast.BlockStmt:
		statements = node.List
	case *ast.CaseClause:
		statements = node.Body
	}
	if spans := r.spans(statements); spans != nil {
		r.Blocks = append(r.Blocks, spans)
	}
}

func read(name, text string) *reading {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, text, parser.SkipObjectResolution|parser.ParseComments)
	if err != nil {
		return nil
	}
	r := &reading{text: text, file: files.File(file.Pos())}
	for _, declaration := range file.Decls {
		switch declaration := declaration.(type) {
		case *ast.FuncDecl:
			r.addFunction(declaration)
		case *ast.GenDecl:
			r.addSpecs(declaration)
		}
	}
	for _, group := range file.Comments {
		for _, comment := range group.List {
			for line := r.line(comment.Pos()); line <= r.line(comment.End()); line++ {
				if r.hasOwnLines(comment) {
					r.Comments = append(r.Comments, line)
				}
			}
		}
	}
	shape := sha1.New()
	ast.Inspect(file, func(node ast.Node) bool {
		if _, is := node.(*ast.CommentGroup); is {
			return false
		}
		fmt.Fprintf(shape, "%T ", node)
		r.note(node)
		return true
	})
	r.Shape = fmt.Sprintf("%x", shape.Sum(nil))
	return r
}

func main() {
	requests, replies := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var request struct{ Name, Text string }
	for requests.Decode(&request) == nil {
		replies.Encode(read(request.Name, request.Text))
	}
}
