#pragma once

#include "plain_text.hpp"
