// Has TypeScript's compiler, which is at argv[2], check the project in the folder argv[3], argv[4] times.
// Prints the milliseconds that each check took.
'use strict';
const [compiler, project, times] = process.argv.slice(2);
const ts = require(compiler);

function check() {
	const {config} = ts.readConfigFile(ts.findConfigFile(project, ts.sys.fileExists, 'tsconfig.json'), ts.sys.readFile);
	const {fileNames, options} = ts.parseJsonConfigFileContent(config, ts.sys, project);

	ts.getPreEmitDiagnostics(ts.createProgram(fileNames, options));
}

for (let i = 0; i < Number(times); i++) {
	const start = performance.now();

	check();
	require('fs').writeSync(1, `${performance.now() - start}\n`);
}
