find_package(libzip REQUIRED GLOBAL)
add_component(data HOT USES app load LINKS simdjson::simdjson libzip::zip)
