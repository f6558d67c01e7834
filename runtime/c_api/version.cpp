#include "samebit/samebit.h"

int32_t samebit_abi_version() { return SAMEBIT_ABI_VERSION; }

const char* samebit_version() { return SAMEBIT_VERSION; }
