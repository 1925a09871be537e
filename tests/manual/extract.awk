# Turns each block of C++ or C in the given pages into a test case, and writes them to the file `output`.
BEGIN { printf "" > output }

/^```(cpp|c)$/ {
  inside = 1
  body = function_name = includes = ""
  page = FILENAME
  sub(/.*\//, "", page)
  title = page ":" FNR
  location = "#line " (FNR + 1) " \"" FILENAME "\"\n"
  next
}

inside && /^```/ {
  inside = 0
  print (body ~ /grpc/ ? "#ifdef WITH_GRPC\n" : "#if 1\n") includes > output
  if (function_name != "") {
    print "namespace example_" ++count " {\n" location body "}" > output
    body = "try_example(example_" count "::" function_name ");\n"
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
inside && /^[A-Za-z_:<>]+ [a-z_]+\([^{}]*\) \{$/ { function_name = $2; sub(/\(.*/, "", function_name) }

inside { body = body $0 "\n" }
