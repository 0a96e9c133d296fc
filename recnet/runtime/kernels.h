// Every generated library includes these. It names itself the other headers that its primitives need.
#include "batch.h"
#include "covariance.h"
#include "factors.h"
#include "functions.h"
#include "products.h"
#include "rounds.h"
#include "sweeps.h"
#include "update.h"
