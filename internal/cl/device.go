package cl

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"unsafe"
)

// DeviceType is a cl_device_type bit field.
type DeviceType uint64

// The device types.
const (
	TypeCPU DeviceType = 1 << (iota + 1)
	TypeGPU
	TypeAccelerator
	typeAll = 0xFFFFFFFF
)

// DeviceInfo is what the driver says of a device. Sizes are in bytes.
type DeviceInfo struct {
	Handle                                  Device
	Name, Vendor, Platform, Version, Driver string
	Type                                    DeviceType
	Unified, Images, Doubles                bool
	ExactDivision                           bool // it can round the division and square root of floats correctly
	Properties                              bool // buffers may have OpenCL 3.0 properties
	Align, ComputeUnits, AddressBits        int
	MaxLocal                                int    // work-items in a group
	MaxLocalSizes                           [3]int // and in each of its dimensions
	MaxImage2D, MaxImage3D                  [3]int // pixels
	MaxAlloc, Memory                        int64
	LocalMemory, MaxConstant                int64
	Extensions                              string // their names, with spaces between
	Language                                string // the version of OpenCL C, in the driver's words
	MaxParameters, MaxConstantArgs          int    // bytes of a kernel's arguments, and constant pointers among them
	MaxReadImages, MaxWriteImages           int
	CacheLine, ClockMHz                     int
	Cache                                   int64
}

const (
	platformVersion = 0x0901
	platformName    = 0x0902

	deviceType          = 0x1000
	deviceComputeUnits  = 0x1002
	deviceWorkGroupSize = 0x1004
	deviceWorkItemSizes = 0x1005
	deviceClock         = 0x100C
	deviceAddressBits   = 0x100D
	deviceReadImages    = 0x100E
	deviceWriteImages   = 0x100F
	deviceMaxAlloc      = 0x1010
	deviceImage2DWidth  = 0x1011
	deviceImage2DHeight = 0x1012
	deviceImage3DWidth  = 0x1013
	deviceImage3DHeight = 0x1014
	deviceImage3DDepth  = 0x1015
	deviceImageSupport  = 0x1016
	deviceParameterSize = 0x1017
	deviceAlignBits     = 0x1019
	deviceCacheLine     = 0x101D
	deviceCacheSize     = 0x101E
	deviceGlobalMemory  = 0x101F
	deviceMaxConstant   = 0x1020
	deviceConstantArgs  = 0x1021
	deviceLocalMemory   = 0x1023
	deviceAvailable     = 0x1027
	deviceName          = 0x102B
	deviceVendor        = 0x102C
	driverVersion       = 0x102D
	deviceVersion       = 0x102F
	deviceFloatConfig   = 0x101B
	deviceExtensions    = 0x1030
	devicePlatform      = 0x1031
	deviceUnifiedMemory = 0x1035
	deviceLanguage      = 0x103D

	contextPlatform = 0x1084
	queueProfiling  = 1 << 1
)

// startUp serialises the calls in which drivers initialise themselves: PoCL
// reports no devices to a thread that asks while another is still doing so.
var startUp sync.Mutex

// Devices implements Driver. A broken platform does not hide the others: its
// error is returned only if no device is found.
func (l *library) Devices() ([]DeviceInfo, error) {
	startUp.Lock()
	defer startUp.Unlock()
	defer guardSignals()()
	defer widenStacks()()

	platforms, err := handles[Handle](l.getPlatformIDs, platformNotFoundLoader)
	failures := []error{err}
	var found []DeviceInfo
	for _, platform := range platforms {
		devices, err := handles[Device](l.getDeviceIDs, DeviceNotFound, uintptr(platform), typeAll)
		if err == nil && len(devices) == 0 { // which is how PoCL says that it has no cache
			err = (&DeviceInfo{Platform: newQuery(l.getPlatformInfo, uintptr(platform)).text(platformName)}).CheckCache()
		}
		failures = append(failures, err)
		for _, device := range devices {
			if info, err := l.describe(platform, device); err != nil {
				failures = append(failures, err)
			} else {
				found = append(found, info)
			}
		}
	}
	if len(found) == 0 {
		return nil, errors.Join(failures...)
	}
	return found, nil
}

func (l *library) describe(platform Handle, device Device) (DeviceInfo, error) {
	p := newQuery(l.getPlatformInfo, uintptr(platform))
	q := newQuery(l.getDeviceInfo, uintptr(device))
	info := DeviceInfo{
		Handle: device, Platform: p.text(platformName),
		Name: q.text(deviceName), Vendor: q.text(deviceVendor),
		Version: q.text(deviceVersion), Driver: q.text(driverVersion),
		Type:    property[DeviceType](q, deviceType),
		Unified: q.flag(deviceUnifiedMemory), Images: q.flag(deviceImageSupport),
		Extensions: q.text(deviceExtensions),
		Align:      max(q.count(deviceAlignBits)/8, 1), ComputeUnits: q.count(deviceComputeUnits),
		AddressBits: q.count(deviceAddressBits), MaxLocal: q.size(deviceWorkGroupSize),
		MaxAlloc: q.long(deviceMaxAlloc), Memory: q.long(deviceGlobalMemory),
		LocalMemory: q.long(deviceLocalMemory), MaxConstant: q.long(deviceMaxConstant),
		MaxImage2D: [3]int{q.size(deviceImage2DWidth), q.size(deviceImage2DHeight), 1},
		MaxImage3D: [3]int{q.size(deviceImage3DWidth), q.size(deviceImage3DHeight), q.size(deviceImage3DDepth)},
	}
	info.Doubles = strings.Contains(info.Extensions, "cl_khr_fp64")
	// Nothing here depends on these, so a driver that does not know one keeps its device.
	optional := func() *query { return newQuery(l.getDeviceInfo, uintptr(device)) }
	info.Language, info.ClockMHz = optional().text(deviceLanguage), optional().count(deviceClock)
	info.MaxParameters, info.MaxConstantArgs = optional().size(deviceParameterSize), optional().count(deviceConstantArgs)
	info.MaxReadImages, info.MaxWriteImages = optional().count(deviceReadImages), optional().count(deviceWriteImages)
	const correctlyRounded = 1 << 7
	info.ExactDivision = optional().long(deviceFloatConfig)&correctlyRounded != 0
	info.CacheLine, info.Cache = optional().count(deviceCacheLine), optional().long(deviceCacheSize)
	copy(info.MaxLocalSizes[:], list[int](q, deviceWorkItemSizes))
	info.Properties = l.createBufferWithProperties.address != 0 &&
		min(majorVersion(p.text(platformVersion)), majorVersion(info.Version)) >= 3
	return info, errors.Join(p.err, q.err)
}

func majorVersion(version string) int {
	var major int
	if _, err := fmt.Sscanf(version, "OpenCL %d.", &major); err != nil {
		return 1
	}
	return major
}

// Available implements Driver.
func (l *library) Available(d Device) (bool, error) {
	available, err := word(l.getDeviceInfo, Handle(d), deviceAvailable, 4)
	return available != 0, err
}

// CreateContext implements Driver.
func (l *library) CreateContext(d Device) (Context, error) {
	startUp.Lock()
	defer startUp.Unlock()
	defer guardSignals()()

	platform, err := word(l.getDeviceInfo, Handle(d), devicePlatform, unsafe.Sizeof(d))
	if err != nil {
		return 0, err
	}
	properties := [...]uintptr{contextPlatform, uintptr(platform), 0}
	h, err := l.createContext.create(uintptr(unsafe.Pointer(&properties)), 1, uintptr(unsafe.Pointer(&d)), 0, 0)
	return Context(h), err
}

// CreateQueue implements Driver.
func (l *library) CreateQueue(c Context, d Device, profile bool) (Queue, error) {
	var properties uintptr
	if profile {
		properties = queueProfiling
	}
	h, err := l.createQueue.create(uintptr(c), uintptr(d), properties)
	return Queue(h), err
}
