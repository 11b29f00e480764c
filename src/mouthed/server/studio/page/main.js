// Each module wires its own part of the page.

import "./files.js";
import "./phrases.js";
import "./profiles.js";
import { follow } from "./server.js";

follow();
