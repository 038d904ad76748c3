package records

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unsafe"

	"github.com/clflow/clflow/internal/record"
)

// A kind is what a field or a column holds. The kernels know each by the name in kindNames.
type kind uint32

const (
	kindString kind = iota
	kindInt
	kindUint
	kindFloat
	kindBool
	kindTime
	kindUnixTime
	kindLayoutTime // which only Go reads
	kindObject     // a struct within JSON
	kindIgnored    // a column that no field takes
	kindEmpty      // a column beyond the header
)

var kindNames = []string{"STRING", "INT", "UINT", "FLOAT", "BOOL", "TIME", "UNIX_TIME", "LAYOUT_TIME", "OBJECT", "IGNORED", "EMPTY"}

// maxFields bounds the bits with which a kernel notes the keys that it has seen.
const maxFields = 256

// A field is a struct's field as text has it.
type field struct {
	name   string // in the text
	goName string // with those of the structs around it
	kind   kind
	goType reflect.Type // of its value
	layout string       // of a time
	places int          // of a time that is a number: the decimal places that make it nanoseconds

	inGo, inRow           uintptr
	validInGo, validInRow uintptr // 0 unless it is a sql.Null
	omitEmpty             bool
	optional              bool

	parent   *field // nil at the top
	index    int    // in the schema
	children []*field
}

// A schema is a struct's fields, for one format.
type schema struct {
	isCSV   bool
	fields  []*field // each struct before its own
	top     []*field
	rowSize int
	zeroRow []byte // that of the struct's zero value

	fillsRow        bool // no field is skipped or optional, and the row is a record's, whose padding nobody sees
	hasForeignNames bool // with letters beyond ASCII
}

func newSchema(t reflect.Type, isCSV bool) (*schema, error) {
	if t.Kind() != reflect.Struct || record.IsTime(t) || record.IsNull(t) {
		return nil, fmt.Errorf("%s is no struct; make it the field of one", t)
	}
	rows, err := record.LayoutOf(t)
	if err != nil {
		return nil, err
	}
	s := &schema{isCSV: isCSV, fillsRow: record.Is(t), rowSize: int(rows.Row.Size())}
	s.top, err = s.addFields(t, rows.Row, field{})
	switch {
	case err != nil:
		return nil, err
	case len(s.top) == 0:
		return nil, fmt.Errorf("%s has no exported field; begin their names with a capital", t)
	case len(s.fields) > maxFields:
		return nil, fmt.Errorf("%s has %d fields, and the limit is %d; leave out those that you do not need", t, len(s.fields), maxFields)
	}
	s.hasForeignNames = strings.ContainsFunc(strings.Join(namesOf(s.fields), ""), func(r rune) bool { return r > unicode.MaxASCII })
	s.zeroRow = make([]byte, s.rowSize)
	rows.Encode(unsafe.Pointer(&s.zeroRow[0]), reflect.New(t).UnsafePointer(), new(record.Text))
	return s, s.checkNames()
}

// addFields returns those of a struct, which lies where the given field says and has its parent.
func (s *schema) addFields(t, row reflect.Type, at field) (added []*field, _ error) {
	for declared := range t.Fields() {
		name, flags, skipped := s.tagOf(declared)
		isStruct := declared.Type.Kind() == reflect.Struct && !record.IsTime(declared.Type) && !record.IsNull(declared.Type)
		embedded := declared.Anonymous && isStruct && name == ""
		if skipped || !declared.IsExported() && !embedded || declared.Type.Size() == 0 {
			s.fillsRow = false
			continue
		}
		inRow, _ := row.FieldByName(declared.Name)
		f := &field{
			name: cmp.Or(name, declared.Name), goName: at.goName + declared.Name, goType: declared.Type, parent: at.parent,
			inGo: at.inGo + declared.Offset, inRow: at.inRow + inRow.Offset, index: len(s.fields),
			omitEmpty: slices.Contains(flags, "omitempty") || slices.Contains(flags, "omitzero"),
		}
		var err error
		switch {
		case embedded:
			var promoted []*field
			embedded := field{goName: at.goName, parent: at.parent, inGo: f.inGo, inRow: f.inRow}
			promoted, err = s.addFields(declared.Type, inRow.Type, embedded)
			added = append(added, promoted...)
		case isStruct:
			added = append(added, f)
			err = s.addObject(f, inRow.Type)
		default:
			added = append(added, f)
			s.fields = append(s.fields, f)
			err = f.describe(inRow.Type, declared.Tag.Get("time"))
		}
		if err != nil {
			return nil, err
		}
		s.fillsRow = s.fillsRow && !f.optional
	}
	return added, nil
}

// tagOf prefers the format's own tag.
func (s *schema) tagOf(declared reflect.StructField) (name string, flags []string, skipped bool) {
	tag := cmp.Or(declared.Tag.Get("json"), declared.Tag.Get("csv"))
	if s.isCSV {
		tag = cmp.Or(declared.Tag.Get("csv"), tag)
	}
	parts := strings.Split(tag, ",")
	return parts[0], parts[1:], tag == "-"
}

func (s *schema) addObject(f *field, row reflect.Type) (err error) {
	if s.isCSV {
		return fmt.Errorf("field %s is a struct, which no cell can hold; embed it, or tag it `csv:\"-\"`", f.goName)
	}
	f.kind = kindObject
	s.fields = append(s.fields, f)
	f.children, err = s.addFields(f.goType, row, field{goName: f.goName + ".", parent: f, inGo: f.inGo, inRow: f.inRow})
	f.optional = f.omitEmpty || !slices.ContainsFunc(f.children, func(child *field) bool { return !child.optional })
	return err
}

var unmarshaler = reflect.TypeFor[encoding.TextUnmarshaler]()

// describe completes a field that is no struct of others.
func (f *field) describe(row reflect.Type, timeTag string) error {
	if record.IsNull(f.goType) {
		f.validInGo = f.inGo + f.goType.Field(1).Offset
		f.validInRow = f.inRow + row.Field(1).Offset
		f.goType = f.goType.Field(0).Type
	}
	f.optional = f.omitEmpty || f.isNull()
	switch sample := reflect.Zero(f.goType); {
	case record.IsTime(f.goType):
		return f.describeTime(timeTag)
	case timeTag != "":
		return fmt.Errorf("field %s has a time tag, and is no time.Time", f.goName)
	case reflect.PointerTo(f.goType).Implements(unmarshaler):
		return fmt.Errorf("field %s has a text form of its own, which no device can read; make it a string, and convert it in stage.Host",
			f.goName)
	case sample.Kind() == reflect.String:
		f.kind = kindString
	case sample.Kind() == reflect.Bool:
		f.kind = kindBool
	case sample.CanInt():
		f.kind = kindInt
	case sample.CanUint():
		f.kind = kindUint
	case sample.CanFloat():
		f.kind = kindFloat
	default:
		return fmt.Errorf("field %s is a %s, which has no form in text; use a number, string, bool or time, or tag it \"-\"",
			f.goName, f.goType)
	}
	return nil
}

func (f *field) isNull() bool { return f.validInRow != 0 }

// key is the same for names that match.
func (s *schema) key(name string) string {
	return strings.Map(func(r rune) rune {
		if s.isCSV && (unicode.IsSpace(r) || r == '_' || r == '-') {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

func (s *schema) checkNames() error {
	for i, f := range s.fields {
		for _, earlier := range s.fields[:i] {
			if earlier.parent == f.parent && s.key(earlier.name) == s.key(f.name) {
				return fmt.Errorf("fields %s and %s both match the name %q; tag one of them", earlier.goName, f.goName, f.name)
			}
		}
	}
	return nil
}

func namesOf(fields []*field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	return names
}
