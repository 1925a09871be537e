// The live page's tests, one after another in one browser.

import { after } from "node:test";
import { browser } from "./rig.js";
import "./overview_test.js";
import "./cause_test.js";
import "./ended_test.js";
import "./dump_test.js";
import "./history_test.js";
import "./machine_test.js";
import "./narrow_test.js";
import "./service_test.js";
import "./serving_test.js";
import "./words_test.js";

after(() => browser.close());
