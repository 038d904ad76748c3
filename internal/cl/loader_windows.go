package cl

import (
	"fmt"

	"golang.org/x/sys/windows"
)

func openLibrary(name string) (uintptr, error) {
	// The default directories leave out the working directory, where anyone may have put a DLL.
	library, err := windows.LoadLibraryEx(name, 0, windows.LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	return uintptr(library), nil
}

func findSymbol(library uintptr, name string) (uintptr, error) {
	address, err := windows.GetProcAddress(windows.Handle(library), name)
	if err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	return address, nil
}
