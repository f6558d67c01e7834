# No run spends its time here, and -O1 compiles in about half the time.
samebit_folder(converter/onnx USES runtime/format OPTIMIZE -O1)
target_include_directories(samebit_converter_onnx SYSTEM PUBLIC ${PROTOZERO_INCLUDE_DIR})
samebit_folder(converter/options USES converter/onnx OPTIMIZE -O1)
samebit_folder(converter/writer USES runtime/format OPTIMIZE -O1)
samebit_folder(converter/builder USES converter/onnx runtime/primitives OPTIMIZE -O1)
samebit_folder(converter/importers USES converter/builder OPTIMIZE -O1)
samebit_folder(converter/passes WITH editing USES converter/options converter/writer runtime/primitives
               OPTIMIZE -O1)
samebit_folder(converter/precision USES converter/passes OPTIMIZE -O1)
samebit_folder(converter USES converter/importers converter/precision runtime/task OPTIMIZE -O1)

samebit_library(samebit_converter_library converter)
target_link_libraries(samebit_converter_library PUBLIC samebit_runtime)
