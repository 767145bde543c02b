"""Prints PLATFORM:DEVICE as PyOpenCL numbers them, given a platform's name and a device's.

PyOpenCL carries a loader of its own, which may list the platforms in another order.
"""

import sys

import pyopencl


def main() -> None:
    for number, platform in enumerate(pyopencl.get_platforms()):
        for index, device in enumerate(platform.get_devices()):
            if [platform.name.strip(), device.name.strip()] == sys.argv[1:]:
                print(f"{number}:{index}")
                return
    sys.exit("PyOpenCL does not see this device")


main()
