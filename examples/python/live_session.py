"""Works on a page while its server runs, tries eight things at once, and goes back.

Run it in a project whose web/package.json has a `dev` script that listens on $PORT, or else on 3000.
"""

import urllib.request

import agentbox

data = b"console.log('fixed')\n"
runtime = agentbox.open(".")

with runtime.runs.session(task="Fix the page", live=True) as s:
    shell = s.shell()  # Keeps its directory, variables and functions
    shell.run("cd web && export PORT=3000")
    server = s.start("npm run dev", cwd="web")
    url = s.wait_for_port(3000)  # Reachable from the host, on a free port
    s.files.write("web/a.js", data)
    before = s.savepoint()
    forks = [s.fork() for _ in range(8)]  # Each has its own record, which names its parent
    s.restore(before)

    print(urllib.request.urlopen(f"{url}/a.js").read().decode(), end="")
    print(shell.run("echo $PWD $PORT").stdout, end="")
    for number, fork in enumerate(forks):
        fork.run(f"echo // try {number} >> web/a.js")
        print(fork.finish().id)
