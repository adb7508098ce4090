find_package(libzip REQUIRED GLOBAL)
add_component(data USES io eval load LINKS simdjson::simdjson libzip::zip)
