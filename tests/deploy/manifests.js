// What the deployment files say.
import assert from "node:assert/strict";

import { textOf, yamlOf } from "./repository.js";

export const compose = yamlOf("deploy/compose.yaml").services;
export const template = yamlOf("deploy/kubernetes/base/deployment.yaml").spec.template;
export const [sidecar] = template.spec.initContainers;
export const [overlay] = yamlOf("deploy/kubernetes/ptrace/capabilities.yaml").spec.template.spec
  .initContainers;
export const [nodeAgent] = yamlOf("deploy/kubernetes/host/daemonset.yaml").spec.template.spec.containers;
export const unit = textOf("deploy/systemd/threadvitals.service");

/** @type {(name: string) => string[]} Each value that the unit gives that setting. */
export const settings = (name) => unit.match(new RegExp(`(?<=^${name}=).*`, "gm")) ?? assert.fail(name);
