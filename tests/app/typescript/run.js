import { readFileSync } from "node:fs";
import { useService } from "./build/client.js";

const { url, key, model, registration, input } = JSON.parse(readFileSync(0, "utf8"));
const bytes = new Blob([Buffer.from(model, "hex")]);
console.log(JSON.stringify(await useService(url, key, bytes, registration, input)));
