package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// oldKeys are those that scripts may rely on, with their types as encoding/json decodes them.
var oldKeys = map[string]string{
	"string": `.date .host .device.name .device.kind .device.platform .device.driver .transfers[].memory .transfers[].direction
		.streams[].chunks[].stages_alone[].name .streams[].chunks[].slowest_stage.name .commands[].name`,
	"bool": `.device.unified_memory`,
	"float64": `.transfers[].bytes .transfers[].microseconds .transfers[].gb_per_second .streams[].limit_gb_per_second
		.streams[].chunks[].bytes .streams[].chunks[].stages_alone[].gb_per_second .streams[].chunks[].slowest_stage.gb_per_second
		.streams[].chunks[].depths[].chunk_bytes .streams[].chunks[].depths[].depth .streams[].chunks[].depths[].gb_per_second
		.streams[].chunks[].depths[].share_of_slowest_stage .streams[].chunks[].depths[].times_serial
		.streams[].recommended.chunk_bytes .streams[].recommended.depth .streams[].recommended.gb_per_second
		.streams[].recommended.share_of_slowest_stage .streams[].recommended.times_serial
		.commands[].median_microseconds .commands[].p99_microseconds`,
}

func checkOldKeys(t *testing.T, text string) {
	t.Helper()
	var decoded any
	if err := json.Unmarshal([]byte(text), &decoded); err != nil {
		t.Fatal(err)
	}
	types := map[string]string{}
	noteTypes(types, "", decoded)
	for want, keys := range oldKeys {
		for key := range strings.FieldsSeq(keys) {
			if types[key] != want {
				t.Errorf("%s has the type %q, want %s", key, types[key], want)
			}
		}
	}
	if unified := strings.Contains(text, `"unified_memory": true`); unified != (types[".transfers[].zero_copy"] == "bool") {
		t.Errorf("zero_copy has the type %q where unified_memory is %t", types[".transfers[].zero_copy"], unified)
	}
}

func noteTypes(types map[string]string, path string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			noteTypes(types, path+"."+key, member)
		}
	case []any:
		for _, element := range value {
			noteTypes(types, path+"[]", element)
		}
	default:
		types[path] = fmt.Sprintf("%T", value)
	}
}
