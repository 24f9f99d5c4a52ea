cmake_minimum_required(VERSION 3.20)
project(meter C)

find_program(PLIMSOLL plimsoll REQUIRED)
set(out ${CMAKE_CURRENT_BINARY_DIR})

add_custom_command(
  OUTPUT ${out}/meter.o ${out}/meter.h
  COMMAND ${PLIMSOLL} build ${CMAKE_CURRENT_SOURCE_DIR}/meter.plim -o ${out} --emit obj,header,deps
          --max-memory 256 --facts ${CMAKE_CURRENT_SOURCE_DIR}/natives.toml
  DEPENDS meter.plim natives.toml
  DEPFILE ${out}/meter.d
  VERBATIM)

add_executable(native native.c ${out}/meter.o ${out}/meter.h)
target_include_directories(native PRIVATE ${out})
