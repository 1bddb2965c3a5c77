package facts

import (
	"fmt"
	"os"
)

func memoryBytes() (int, error) {
	info, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return 0, err
	}
	var kib int
	_, err = fmt.Sscanf(string(info), "MemTotal: %d kB", &kib)
	return kib << 10, err
}
