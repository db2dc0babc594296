#include "transforms/rules.h"
