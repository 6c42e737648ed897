// Opens a photo over the page. The arrow keys go to the next and the previous.
const viewer = document.getElementById("viewer");
let photos = [];
let place = 0;

function show(at) {
  const photo = photos[(place = (at + photos.length) % photos.length)];
  viewer.querySelector(".photo").replaceChildren(...photo.cloneNode(true).childNodes);
  viewer.querySelector("[role=status]").textContent = `${photo.querySelector("img").alt} (${place + 1} of ${photos.length})`;
}

document.addEventListener("click", (event) => {
  const photo = event.target.closest("a.photo");
  if (photo && !(event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    photos = [...document.querySelectorAll("a.photo")];
    show(photos.indexOf(photo));
    viewer.showModal();
  } else if (event.target.matches("#viewer [data-step]")) show(place + Number(event.target.dataset.step));
  else if (event.target.matches("#viewer, #viewer [data-close]")) viewer.close();
});
viewer.addEventListener("keydown", ({ key }) => {
  if (key === "ArrowLeft" || key === "ArrowRight") show(place + (key === "ArrowLeft" ? -1 : 1));
});
