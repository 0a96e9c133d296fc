// All that a generated library includes.
#include "batch.h"
#include "covariance.h"
#include "draws.h"
#include "factors.h"
#include "functions.h"
#include "products.h"
#include "sweeps.h"
#include "update.h"
