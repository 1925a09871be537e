# Turns each block of C++ or C in the given pages into a test case, and writes them to the file `output`.
BEGIN { printf "" > output }

/^[ >]*(```|~~~) *[cCh](pp|PP|\+\+|xx|c)? *$/ && !/^```(cpp|c)$/ {
  print FILENAME ":" FNR ": this example would not be tested. Open it with ```cpp or ```c, unindented" > "/dev/stderr"
  exit 1
}

/^```(cpp|c)$/ {
  inside = 1
  body = functions = includes = ""
  ++count
  page = FILENAME
  sub(/.*\//, "", page)
  title = page ":" FNR
  location = "#line " (FNR + 1) " \"" FILENAME "\"\n"
  next
}

inside && /^```/ {
  inside = 0
  print "#if " (body ~ /grpc/ ? "WITH_GRPC" : body ~ /uv_|g_thread_/ ? "WITH_UV_AND_GLIB" : 1) "\n" includes > output
  if (functions != "") {
    print "namespace example_" count " {\n" location body "}" > output
    body = "try_example(" substr(functions, 3) ");\n"
    location = ""
  }
  print "TEST_CASE(\"" title "\") {\nstruct Example : Surroundings { void example() {\n" location body "} };" > output
  print "check_ends<Example>();\n}\n#endif" > output
  next
}

inside && /^#include/ { includes = includes $0 "\n"; $0 = "" }

# Only the real main may end without a result.
inside { sub(/^int main\(/, "void program(") }

# A type, a name, parameters and a brace, at the start of a line.
inside && /^[A-Za-z_:<>*]+ [a-z_]+\([^{}]*\) \{$/ {
  functions = functions ", example_" count "::" substr($2, 1, index($2, "(") - 1)
}

inside { body = body $0 "\n" }
